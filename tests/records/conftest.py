import pytest

from tfx_dataview.records.kernel.library import RECORDS


@pytest.fixture(scope="session")
def kernel():
    loaded = RECORDS.load()
    assert loaded
    return loaded


@pytest.fixture
def use_kernel(kernel, monkeypatch):
    """A function that switches the kernel on or off, whatever the size of the input."""
    return lambda on: monkeypatch.setattr(RECORDS, "for_work", lambda size: kernel if on else None)


@pytest.fixture(params=["python", "kernel"])
def both_paths(request, use_kernel):
    use_kernel(request.param == "kernel")
