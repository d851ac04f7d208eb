"""TFX's own Beam steps, in a worker with four threads."""

import pytest
from tfx import v1 as tfx
from tfx_bsl.tfxio import record_to_tensor_tfxio

import tfx_dataview as dv
from pipelines import Workspace, imported
from tfrecords import example, write_records

pytestmark = pytest.mark.slow
THREADS = ["--direct_num_workers=4"]


@pytest.fixture
def loads(monkeypatch):
    """The folder of each view that tfx-bsl has loaded for a step."""
    load, folders = record_to_tensor_tfxio._DecodeFnWrapper, []
    monkeypatch.setattr(
        record_to_tensor_tfxio, "_DecodeFnWrapper", lambda path: folders.append(path) or load(path)
    )
    return folders


@pytest.mark.parametrize(
    ("kind", "count"), [(tfx.components.Transform, 4), (dv.DataViewTransform, 1)]
)
def test_transform_loads_its_view(tmp_path, loads, kind, count):
    for number in range(4):
        write_records(tmp_path / "data" / "Split-train" / str(number), [example({"x": 1.0})])
    records = imported(tmp_path / "data")
    provider = dv.DataViewProvider(create_decoder_func="pipeline_modules.times_ten")
    binder = dv.DataViewBinder(records.outputs["result"], provider.outputs["data_view"])
    statistics = dv.DataViewStatisticsGen(binder.outputs["output_examples"])
    schema = tfx.components.SchemaGen(statistics.outputs["statistics"])
    transform = kind(
        binder.outputs["output_examples"],
        schema.outputs["schema"],
        preprocessing_fn="pipeline_modules.largest",
        disable_statistics=True,
        materialize=False,
    ).with_beam_pipeline_args(THREADS)
    Workspace(tmp_path).run(records, provider, binder, statistics, schema, transform)
    assert len(loads) == count
