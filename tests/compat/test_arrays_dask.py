import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfx_dataview as dv

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

FRAME = pd.DataFrame({"n": range(20), "name": [f"r{i}" for i in range(20)]})


def test_inputs_with_different_chunks_stay_in_step():
    matrix = np.arange(80).reshape(20, 4)
    frame = dd.from_pandas(FRAME, npartitions=3)
    data = (da.from_array(matrix, chunks=(7, 2)), frame, frame.n.repartition(npartitions=2), matrix)
    [(array, columns, series, local)] = dv.gen_tensorflow_dataset(data).batch(99)
    assert array.numpy().tolist() == local.numpy().tolist() == matrix.tolist()
    assert columns["n"].numpy().tolist() == series.numpy().tolist() == list(range(20))
    assert columns["name"].numpy().tolist() == [name.encode() for name in FRAME.name]


@pytest.mark.parametrize(
    "data", [da.arange(20, chunks=5), dd.from_pandas(FRAME.n, chunksize=5)], ids=["array", "frame"]
)
def test_one_chunk_is_fetched_at_a_time_with_the_fetch_kwargs(data):
    fetched = []

    def scheduler(graph, keys, **options):
        results = dask.get(graph, keys, **options)
        fetched.append(sum(map(len, tf.nest.flatten(results))))
        return results

    dataset = dv.gen_tensorflow_dataset(data, fetch_kwargs={"scheduler": scheduler})
    assert fetched == [5]  # To see the shape and type.
    assert list(dataset.as_numpy_iterator()) == list(range(20))
    assert fetched == [5] * 5


def test_unknown_lengths_and_empty_chunks():
    frame, array = dd.from_pandas(FRAME, npartitions=4), da.arange(20, chunks=6)
    dataset = dv.gen_tensorflow_dataset((frame[frame.n > 16].name, array[array < 3]))
    assert list(dataset.as_numpy_iterator()) == [(b"r17", 0), (b"r18", 1), (b"r19", 2)]
    with pytest.raises(ValueError, match=r"\[20, 3\] rows"):
        dv.gen_tensorflow_dataset((frame, array[array < 3]))


def test_a_bad_value_in_a_late_chunk_raises_our_error():
    dataset = dv.gen_tensorflow_dataset(da.arange(300, chunks=100), output_types=tf.uint8)
    with pytest.raises(dv.DataViewError, match="value 256"):
        list(dataset.batch(50))


@pytest.mark.slow
def test_on_a_cluster():
    from dask.distributed import Client, LocalCluster

    with (
        # With no dashboard address, its HTTP servers listen on every interface.
        LocalCluster(
            n_workers=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        array = client.persist(da.arange(1000, chunks=300) * 2)
        dataset = dv.gen_tensorflow_dataset(array, fetch_kwargs={"scheduler": client})
        assert next(iter(dataset.batch(1000))).numpy().tolist() == list(range(0, 2000, 2))
