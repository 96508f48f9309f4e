import pytest

from tests.pipeline.helpers import run_shop


@pytest.fixture(scope="session")
def reference(shop, tmp_path_factory):
    """The folder of an undisturbed local run of the shop."""
    folder = tmp_path_factory.mktemp("reference")
    run_shop(shop, folder)
    return folder
