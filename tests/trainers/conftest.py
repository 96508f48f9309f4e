import pytest


@pytest.fixture(autouse=True, scope="package")
def one_torch_thread():
    """Tiny tensors gain nothing from threads, and a busy machine makes them slow."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
