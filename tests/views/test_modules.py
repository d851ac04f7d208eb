import importlib
import os
import sys
import uuid

import fsspec
import pytest
import tensorflow as tf
from google.protobuf import descriptor_pb2

from graph_decoders import raw_batches
from tfx_dataview.errors import DecoderError
from tfx_dataview.views.modules.loading import load_decoder_from, save_view_from
from tfx_dataview.views.store import load_view

MODULE = """\
import tensorflow as tf
from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder
{imports}

class Constant(TFGraphRecordDecoder):
    def __init__(self, config=None):
        self.config = config

    def decode_record(self, records):
        return {{"x": tf.fill(tf.shape(records), {value})}}

def create({parameters}):
    return Constant({argument})
"""


def module(value="1", imports="", parameters="", argument=""):
    return MODULE.format(value=value, imports=imports, parameters=parameters, argument=argument)


def write(path, text):
    """Write with one fixed time, as two edits within a second have."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (1e9, 1e9))
    return path


def value_of(decoder):
    return decoder.decode_record(tf.constant([b""]))["x"].numpy()[0]


def test_edits_to_the_module_and_its_siblings_are_seen(tmp_path):
    imports = "import dv_units\nfrom dv_space.inner import TENS"
    path, finders = list(sys.path), list(sys.meta_path)
    for units, tens, hundreds in [(1, 10, 100), (2, 10, 100), (2, 30, 100), (2, 30, 400)]:
        write(tmp_path / "dv_units.py", f"UNITS = {units}")
        write(tmp_path / "dv_space" / "inner.py", f"TENS = {tens}")
        file = write(
            tmp_path / "dv_main.py", module(f"dv_units.UNITS + TENS + {hundreds}", imports)
        )

        assert value_of(load_decoder_from(file, "create")) == units + tens + hundreds
        assert (sys.path, sys.meta_path) == (path, finders)
        assert not [name for name in sys.modules if name.startswith("dv_")]
    assert not list(tmp_path.rglob("*.pyc"))


def test_a_sibling_that_the_process_has_imported_is_read_anew_and_put_back(tmp_path, monkeypatch):
    write(tmp_path / "dv_known.py", "N = 1")
    monkeypatch.syspath_prepend(tmp_path)
    known = importlib.import_module("dv_known")
    write(tmp_path / "dv_known.py", "N = 2")
    file = write(tmp_path / "json.py", module("dv_known.N", "import dv_known, json; json.dumps"))

    assert value_of(load_decoder_from(file, "create")) == 2
    assert sys.modules.pop("dv_known") is known
    assert sys.modules["json"].dumps(1) == "1"


def test_a_folder_that_the_module_puts_on_the_path_is_treated_like_its_own(tmp_path):
    imports = f"import sys; sys.path.append({str(tmp_path / 'lib')!r}); import dv_far"
    file = write(tmp_path / "src" / "main.py", module("dv_far.N", imports))
    for number in (1, 2):
        write(tmp_path / "lib" / "dv_far.py", f"N = {number}")
        assert value_of(load_decoder_from(file, "create")) == number
    assert str(tmp_path / "lib") not in sys.path


def test_a_sibling_may_be_imported_while_decoding(tmp_path):
    write(tmp_path / "dv_late.py", "N = 5")
    file = write(tmp_path / "main.py", module("__import__('dv_late').N"))

    assert value_of(load_decoder_from(file, "create")) == 5
    save_view_from(file, "create", None, tmp_path / "view")
    assert value_of(load_view(tmp_path / "view")) == 5
    assert "dv_late" not in sys.modules


def test_an_edited_pb2_is_saved_by_a_new_process(tmp_path):
    package = f"p{uuid.uuid4().hex}"

    def write_pb2(number):
        proto = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package)
        proto.message_type.add(name="M").field.add(name="x", number=number, type=3, label=1)
        write(
            tmp_path / "dv_pb2.py",
            "from google.protobuf import descriptor_pool\n"
            f"FILE = descriptor_pool.Default().AddSerializedFile({proto.SerializeToString()!r})",
        )

    number = "dv_pb2.FILE.message_types_by_name['M'].fields[0].number"
    file = write(tmp_path / "main.py", module(number, "import dv_pb2"))
    write_pb2(1)
    assert value_of(load_decoder_from(file, "create")) == 1
    assert value_of(load_decoder_from(file, "create")) == 1

    write_pb2(2)
    with pytest.raises(DecoderError, match="start a new process"):
        load_decoder_from(file, "create")
    url = f"memory://{package}"
    save_view_from(file, "create", None, url, raw_batches(tmp_path / "data", [b"a"]))
    assert value_of(load_view(url)) == 2


def test_the_module_may_be_a_url():
    folder = f"/{uuid.uuid4()}"
    files = {
        "main.py": module("dv_remote.N + M", "import dv_remote\nfrom dv_package import M"),
        "dv_remote.py": "N = 3",
        "dv_package/__init__.py": "M = 40",
    }
    fsspec.filesystem("memory").pipe({f"{folder}/{n}": t.encode() for n, t in files.items()})
    assert value_of(load_decoder_from(f"memory:/{folder}/main.py", "create")) == 43


def test_a_dotted_path_names_an_importable_function(tmp_path, monkeypatch):
    write(tmp_path / "dv_installed.py", module("8"))
    monkeypatch.syspath_prepend(tmp_path)

    assert value_of(load_decoder_from(None, "dv_installed.create")) == 8
    del sys.modules["dv_installed"]
    with pytest.raises(DecoderError, match="'create' is not a dotted path"):
        load_decoder_from(None, "create")
    with pytest.raises(DecoderError, match="No module named 'dv_absent'"):
        load_decoder_from(None, "dv_absent.create")


@pytest.mark.parametrize(
    ("parameters", "argument", "given", "received"),
    [
        ("config", "config", {"n": 1}, {"n": 1}),
        ("config", "config", None, {}),
        ("config='own'", "config", None, "own"),
        ("config, /", "config", {"n": 1}, {"n": 1}),
        ("other=0, *, custom_config", "custom_config", {"n": 1}, {"n": 1}),
    ],
)
def test_custom_config_reaches_the_factory(tmp_path, parameters, argument, given, received):
    file = write(tmp_path / "main.py", module(parameters=parameters, argument=argument))
    assert load_decoder_from(file, "create", given).config == received


def test_custom_config_is_never_dropped(tmp_path):
    with pytest.raises(DecoderError, match="create takes no argument"):
        load_decoder_from(write(tmp_path / "main.py", module()), "create", {"n": 1})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def created(): pass", "has no function create; did you mean created"),
        ("create = 3", "is a int. It must be a function"),
        ("def create(): pass", "create returned None, not a TFGraphRecordDecoder"),
        ("\nimport dv_absent", "No module named 'dv_absent'\n.*main.py\", line 2\n +import dv_abs"),
        ("def create(:", 'SyntaxError.*\n.*main.py", line 1'),
        ("import json\ndef create():\n json.loads('')", 'JSONDecodeError.*\n.*main.py", line 3'),
        ("raise SystemExit(2)", "SystemExit: 2"),
        (module("1 / 0"), 'ZeroDivisionError.*\n.*main.py", line 10'),
    ],
)
def test_errors_name_the_cause_and_the_line(tmp_path, text, message):
    path = list(sys.path)
    with pytest.raises(DecoderError, match=message):
        save_view_from(write(tmp_path / "main.py", text), "create", None, tmp_path / "view")
    assert sys.path == path
    assert not (tmp_path / "view").exists()


def test_a_missing_module_file_is_named(tmp_path):
    with pytest.raises(DecoderError, match=r"absent\.py does not exist"):
        load_decoder_from(tmp_path / "absent.py", "create")
    with pytest.raises(DecoderError, match="is a folder"):
        load_decoder_from(tmp_path, "create")
