import pytest

from tfx_dataview import wire


def test_fields_of_every_wire_type():
    group = b"\x08\x01\x2b\x2c"  # It holds an empty group of its own number.
    message = b"\x08\x96\x01\x1112345678\x1a\x02hi\x2b" + group + b"\x2c\x351234"
    assert list(wire.fields(message)) == [
        (1, wire.VARINT, b"\x96\x01"),
        (2, wire.FIXED64, b"12345678"),
        (3, wire.DELIMITED, b"hi"),
        (5, wire.GROUP, group),
        (6, wire.FIXED32, b"1234"),
    ]


@pytest.mark.parametrize(
    "broken",
    [b"\x00\x00", b"\x08", b"\x0a\x02a", b"\x0b", b"\x0c", b"\x0b\x14", b"\x0f", b"\xff" * 11],
)
def test_what_is_no_message(broken):
    with pytest.raises(wire.WireError, match="not a valid protobuf message"):
        list(wire.fields(broken))


def test_groups_nest_as_deep_as_in_protobuf():
    assert len(list(wire.fields(b"\x0b" * 100 + b"\x0c" * 100))) == 1
    with pytest.raises(wire.WireError):
        list(wire.fields(b"\x0b" * 101 + b"\x0c" * 101))
