import pytest
from huggingface_hub import constants


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """Keeps the models that a test prepares out of the user's cache."""
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
