import os
from pathlib import Path

import pytest
from hypothesis import settings

from examples.make_catalogue import make_catalogue

settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    folder = os.environ.get("EDGELIFT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("EDGELIFT_DATA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A folder with the synthetic shop's `reviews.csv` and `items.csv`."""
    folder = tmp_path_factory.mktemp("shop")
    make_catalogue(folder, users=200, items=120)
    return folder
