import pytest

from tests.data.exports import runs


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return runs.tiny(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    return runs.awkward(tmp_path_factory.mktemp("awkward"))
