import pytest

from protoc import protoc
from tfrecords import example, write_records


@pytest.fixture
def workspace(tmp_path):
    from pipelines import Workspace

    return Workspace(tmp_path)


@pytest.fixture
def numbers(tmp_path):
    """An Examples folder. Its train split has x = 1, 2, 9.5, and one record without x."""
    folder = tmp_path / "numbers"
    train = [example({"x": x}) for x in (1.0, 2.0, 9.5)] + [example({"other": 1})]
    write_records(folder / "Split-train" / "part.gz", train, "gzip")
    write_records(folder / "Split-eval" / "part.gz", [example({"x": 4.0})], "gzip")
    return folder


@pytest.fixture
def orders(tmp_path):
    """A folder with `orders.proto`, its `_pb2` and a module, and an Examples folder of orders."""
    source = tmp_path / "source"
    source.mkdir()
    (source / "orders.proto").write_text(
        'syntax = "proto3"; package shop;\n'
        "message Order { string customer = 1; repeated Item items = 2; }\n"
        "message Item { int64 price = 1; }\n"
    )
    protoc(source, "--python_out=.", "-oorders.desc", "orders.proto")
    (source / "decoder.py").write_text(
        "import orders_pb2\nimport tfx_dataview as dv\n\n"
        "def create_decoder_func():\n    return dv.ProtoDecoder(orders_pb2.Order)\n"
    )
    # ann has items at 3 and 4, and bo has none.
    records = [b"\n\x03ann\x12\x02\x08\x03\x12\x02\x08\x04", b"\n\x02bo"]
    write_records(tmp_path / "orders" / "Split-train" / "part", records)
    return source, tmp_path / "orders", records
