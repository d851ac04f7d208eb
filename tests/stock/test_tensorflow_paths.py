"""A pipeline with a path that TensorFlow cannot open is refused before any task runs."""

import pytest
from tfx import v1 as tfx

import tfx_dataview as dv
from pipelines import Workspace
from tfx_dataview.stock.tensorflow_paths import check_pipeline_paths

URL = "s3://bucket/x.py"


def bound(records):
    provider = dv.DataViewProvider(None, "pipeline_modules.times_ten")
    binder = dv.DataViewBinder(records.outputs["examples"], provider.outputs["data_view"])
    return [records, provider, binder]


@pytest.mark.parametrize(
    ("what", "nodes"),
    [
        ("the input of ImportExampleGen", lambda: bound(tfx.components.ImportExampleGen(URL))),
        ("the input of DataViewExampleGen", lambda: [dv.DataViewExampleGen(URL)]),
        ("the module file", lambda: [dv.DataViewProvider(URL)]),
        ("the pipeline root", lambda: bound(tfx.components.ImportExampleGen("data"))),
    ],
)
def test_a_local_run_is_refused(tmp_path, what, nodes):
    workspace = Workspace(tmp_path)
    if what == "the pipeline root":
        workspace.root = URL
    with pytest.raises(dv.DataViewError, match=f"{what}, {URL}, with TensorFlow"):
        workspace.run(*nodes())
    assert not list(tmp_path.iterdir())


def test_a_destination_is_refused_unless_it_is_known_only_later():
    def pusher(destination):
        model = tfx.dsl.Channel(type=tfx.types.standard_artifacts.Model)
        return tfx.components.Pusher(model, push_destination=destination)

    fixed = tfx.proto.PushDestination(filesystem={"base_directory": URL})
    with pytest.raises(dv.DataViewError, match=f"the destination of Pusher, {URL}, with"):
        check_pipeline_paths("root", [pusher(fixed)])
    later = tfx.dsl.experimental.RuntimeParameter("later", ptype=str)
    check_pipeline_paths("root", [pusher(later), tfx.components.ImportExampleGen(later)])
