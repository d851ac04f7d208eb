"""Message types from descriptor sets and .proto files."""

import sys
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

import tfrecords
from proto_cases import decode
from random_protos import HAS_EDITIONS
from tfx_dataview.decoders.proto.proto_decoder import ProtoDecoder
from tfx_dataview.errors import ArgumentTypeError, DecoderError, FileError, MissingExtraError
from tfx_dataview.protos.descriptors import load_descriptor_set

EDITIONS = Path(__file__).parents[1] / "stored" / "editions"
ORDER = """
syntax = "proto3";
package shop;
import "shop/money.proto";
import "google/protobuf/timestamp.proto";
message Order { money.Price price = 1; google.protobuf.Timestamp at = 2; message Price {} }
"""
MONEY = 'syntax = "proto3"; package money; message Price { int32 cents = 1; }'
RECORD = b"\x0a\x02\x08\x05\x12\x02\x08\x07"
DECODED = {"price.cents": [[5]], "at.seconds": [[7]], "at.nanos": [[0]]}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protos") / "é a:b=c" / "shop"
    folder.mkdir(parents=True)
    (folder / "money.proto").write_text(MONEY)
    (folder / "-order.proto").write_text(ORDER)
    (folder / "grpc_tools.py").write_text("raise SystemExit('a neighbour was imported')")
    return folder / "-order.proto"


@pytest.fixture(scope="module")
def files(source):
    return load_descriptor_set(source)


def write_set(folder, files):
    (folder / "set.desc").write_bytes(FileDescriptorSet(file=files).SerializeToString())
    return folder / "set.desc"


def test_a_proto_file_is_compiled_with_its_imports(source):
    assert decode(ProtoDecoder.from_descriptor_set(source, "shop.Order"), [RECORD]) == DECODED


def test_a_proto_file_may_import_tensorflows_and_googles_types(tmp_path):
    (tmp_path / "log.proto").write_text(
        """syntax = "proto3";
        import "tensorflow/core/example/example.proto";
        import "google/type/date.proto";
        message Log { tensorflow.Example example = 1; google.type.Date date = 2; }"""
    )
    fields = {"names": "example.features.feature.key", "year": "date.year"}
    decoder = ProtoDecoder.from_descriptor_set(tmp_path / "log.proto", "Log", fields)
    example = tfrecords.example({"x": 1})
    record = bytes([10, len(example)]) + example + b"\x12\x02\x08\x09"
    assert decode(decoder, [record]) == {"names": [[b"x"]], "year": [[9]]}


def test_a_set_may_be_in_any_order_and_lack_the_well_known_types(files, tmp_path):
    own = [file for file in reversed(files.file) if not file.name.startswith("google/")]
    path = write_set(tmp_path, own)
    assert [file.name for file in load_descriptor_set(path).file] == [f.name for f in files.file]
    assert decode(ProtoDecoder.from_descriptor_set(str(path), "Order"), [RECORD]) == DECODED


def test_options_pass_through(files):
    decoder = ProtoDecoder.from_descriptor_set(
        files, ".shop.Order", {"cents": "price.cents"}, defaults={"cents": -1}
    )
    assert decode(decoder, [RECORD, b""]) == {"cents": [5, -1]}


def test_a_missing_import_is_named(files, tmp_path):
    with pytest.raises(DecoderError, match=r"set.desc lacks shop/money.proto.*--include_imports"):
        load_descriptor_set(write_set(tmp_path, files.file[-1:]))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("shop.Ordr", "no message type shop.Ordr; did you mean shop.Order?"),
        ("Ordr", "did you mean shop.Order?"),
        ("Price", "could be money.Price or shop.Order.Price"),
        ("zzz", "It has money.Price, shop.Order, shop.Order.Price."),
    ],
)
def test_a_wrong_type_name_is_explained(files, name, message):
    with pytest.raises(DecoderError) as caught:
        ProtoDecoder.from_descriptor_set(files, name)
    assert message in str(caught.value)


def test_arguments_of_the_wrong_type_are_refused(files):
    for arguments in (files, None), (files.SerializeToString(), "Order"):
        with pytest.raises(ArgumentTypeError):
            ProtoDecoder.from_descriptor_set(*arguments)


@pytest.mark.parametrize("content", [b"", MONEY.encode(), b"\x0a\x03\x0a\x01\xff", b"\x0a\x00"])
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "set.desc").write_bytes(content)
    with pytest.raises(DecoderError, match=r"set.desc is not a descriptor set"):
        load_descriptor_set(tmp_path / "set.desc")


@pytest.mark.parametrize("name", ["absent.desc", "absent.proto", ""])
def test_a_missing_file_or_a_folder_is_named(tmp_path, name):
    with pytest.raises(FileError) as caught:
        load_descriptor_set(tmp_path / name)
    assert str(tmp_path / name) in str(caught.value)


def test_a_compile_error_has_its_line(tmp_path):
    (tmp_path / "bad.proto").write_text('syntax = "proto3";\nmessage M { int32 a = ; }')
    with pytest.raises(DecoderError, match=r"does not compile:\nbad.proto:2:"):
        load_descriptor_set(tmp_path / "bad.proto")


def test_the_extra_is_named_when_protoc_is_missing(source, monkeypatch):
    monkeypatch.setitem(sys.modules, "grpc_tools", None)
    with pytest.raises(MissingExtraError, match="'proto' extra"):
        load_descriptor_set(source)


@pytest.mark.parametrize("name", ["editions.desc", *["editions.proto"] * HAS_EDITIONS])
def test_editions_decode_with_any_protobuf(name):
    record = b"\x08\x00\x10\x02\x1b\x08\x03\x1c\x20\x63\x28\x63\x30\x01\x30\x02"
    assert decode(ProtoDecoder.from_descriptor_set(EDITIONS / name, "e.M"), [record, b""]) == {
        "explicit": [[0], []],
        "implicit": [2, 0],
        "delimited.a": [[3], []],
        "closed": [[], []],
        "open": [[99], []],
        "expanded": [[1, 2], []],
        "filled": [4_000_000_000] * 2,
    }
