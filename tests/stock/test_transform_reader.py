"""TFT reads for DataViewTransform through our reader, here in a worker with four threads."""

import threading

import pytest
from tfx import v1 as tfx
from tfx.components.transform.executor import TransformProcessor
from tfx_bsl.tfxio import record_to_tensor_tfxio

import tfx_dataview as dv
from pipelines import Workspace, imported
from tfrecords import example, write_records
from tfx_dataview.executors import transform as executor
from tfx_dataview.views import store

pytestmark = pytest.mark.slow
THREADS = ["--direct_num_workers=4"]


@pytest.fixture
def loads(monkeypatch):
    """The folder of each view that a worker's thread has loaded, with tfx-bsl's code or ours."""
    folders = []

    def watch(module, name):
        load = getattr(module, name)

        def watched(folder):
            if threading.current_thread() is not threading.main_thread():
                folders.append(folder)
            return load(folder)

        monkeypatch.setattr(module, name, watched)

    watch(record_to_tensor_tfxio, "_DecodeFnWrapper")
    watch(store, "load_view")
    return folders


def run(folder, kind):
    records = imported(folder / "data")
    provider = dv.DataViewProvider(create_decoder_func="pipeline_modules.times_ten")
    binder = dv.DataViewBinder(records.outputs["result"], provider.outputs["data_view"])
    (folder / "schema").mkdir()
    (folder / "schema" / "schema.pbtxt").touch()
    schema = tfx.dsl.Importer(str(folder / "schema"), tfx.types.standard_artifacts.Schema)
    transform = kind(
        binder.outputs["output_examples"],
        schema.outputs["result"],
        preprocessing_fn="pipeline_modules.largest",
        disable_statistics=True,
        materialize=False,
    ).with_beam_pipeline_args(THREADS)
    Workspace(folder).run(records, provider, binder, schema, transform)


@pytest.mark.parametrize(
    ("kind", "count"), [(tfx.components.Transform, 4), (dv.DataViewTransform, 0)]
)
def test_threads_share_the_view(tmp_path, monkeypatch, loads, kind, count):
    monkeypatch.setattr(executor, "Processor", TransformProcessor)
    for number in range(4):
        write_records(tmp_path / "data" / "Split-train" / str(number), [example({"x": 1.0})])
    run(tmp_path, kind)
    assert len(loads) == count


@pytest.mark.parametrize("processor", [executor.Processor, TransformProcessor])
def test_a_record_that_does_not_decode_is_named(tmp_path, monkeypatch, processor):
    monkeypatch.setattr(executor, "Processor", processor)
    write_records(tmp_path / "data/Split-train/part", [example({"x": 1.0})] * 300 + [b"\xff"])
    with pytest.raises(Exception, match=r"Split-train/part, record 300.*max_damaged"):
        run(tmp_path, dv.DataViewTransform)
