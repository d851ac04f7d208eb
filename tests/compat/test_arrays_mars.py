"""Run by scripts/test-mars, since Mars cannot be installed beside TFX."""

import numpy as np
import pandas as pd
import pytest

import tfx_dataview as dv

mars = pytest.importorskip("mars")
mt = pytest.importorskip("mars.tensor")
md = pytest.importorskip("mars.dataframe")

FRAME = pd.DataFrame({"n": range(20), "name": list("abcde") * 4}, index=range(40, 20, -1))


@pytest.fixture(scope="module", autouse=True)
def session():
    session = mars.new_session(n_cpu=1, web=False)
    yield session
    session.stop_server()


@pytest.fixture
def fetches(monkeypatch):
    """The length and arguments of everything that Mars fetches."""
    from mars.deploy.oscar import session

    calls, fetch = [], session.fetch

    def recording(*args, **kwargs):
        result = fetch(*args, **kwargs)
        calls.append((len(result), kwargs))
        return result

    monkeypatch.setattr(session, "fetch", recording)
    return calls


def test_a_tensor():
    dataset = dv.gen_tensorflow_dataset(mt.tensor([[1, 2], [3, 4]]))
    assert (dataset.element_spec.shape, dataset.element_spec.dtype) == ([2], np.int64)
    assert [row.tolist() for row in dataset.as_numpy_iterator()] == [[1, 2], [3, 4]]


def test_tensors_frames_series_and_lists_stay_in_step():
    matrix = np.arange(80).reshape(20, 4)
    frame = md.DataFrame(FRAME, chunk_size=(7, 1))
    series = md.Series(FRAME.n, chunk_size=3) * 2
    data = (mt.tensor(matrix, chunk_size=(6, 2)), frame, series, list(range(20)))
    [(tensor, columns, doubled, local)] = dv.gen_tensorflow_dataset(data).batch(99)
    assert tensor.numpy().tolist() == matrix.tolist()
    assert columns["n"].numpy().tolist() == local.numpy().tolist() == list(range(20))
    assert columns["name"].numpy().tolist() == [name.encode() for name in FRAME.name]
    assert doubled.numpy().tolist() == list(range(0, 40, 2))


def test_one_chunk_is_fetched_at_a_time_with_the_fetch_kwargs(session, fetches):
    data = mt.arange(20, chunk_size=8)
    dataset = dv.gen_tensorflow_dataset(data, fetch_kwargs={"session": session})
    assert list(dataset.as_numpy_iterator()) == list(range(20))
    assert fetches == [(rows, {"session": session}) for rows in (8, 8, 8, 4)]


def test_filters_and_slices():
    frame, tensor = md.DataFrame(FRAME, chunk_size=7), mt.arange(20, chunk_size=6)
    data = (frame[frame.n > 16].name, tensor[tensor < 3], tensor[5:8])
    dataset = dv.gen_tensorflow_dataset(data)
    assert list(dataset.as_numpy_iterator()) == [(b"c", 0, 5), (b"d", 1, 6), (b"e", 2, 7)]
    assert list(dv.gen_tensorflow_dataset(tensor[tensor < 0])) == []


def test_unequal_lengths_are_refused():
    with pytest.raises(ValueError, match=r"\[3, 2\] rows"):
        dv.gen_tensorflow_dataset((mt.arange(3), mt.arange(2)))
