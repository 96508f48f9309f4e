import pytest

from tests.data.exports import runs


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return runs.shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    return runs.awkward(tmp_path_factory.mktemp("awkward"))
