import pytest
import tensorflow as tf
from tfx.components.trainer.fn_args_utils import get_common_fn_args
from tfx_bsl.public import tfxio

import tfx_dataview as dv
from events import events, types
from tfx_dataview.views.store import save_view
from transforms import span

RECORDS = [event.SerializeToString() for event in events(20)]


def fn_args_of(*spans):
    return get_common_fn_args({"examples": list(spans)}, {"train_args": "{}", "eval_args": "{}"})


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    folder = tmp_path_factory.mktemp("view")
    fields = ["tags", "clicked", "items.sku", "items.price"]
    save_view(dv.ProtoDecoder(types().Event, fields, rows="items"), folder)
    return folder


def as_lists(batches):
    return [{name: tf.ragged.stack([x]).to_list() for name, x in b.items()} for b in batches]


def test_the_tensors_of_two_spans_are_those_of_tfxs_accessor(tmp_path, view):
    fn_args = fn_args_of(
        span(tmp_path / "1", view=view, train=RECORDS, eval=RECORDS[:1]),
        span(tmp_path / "2", view=view, train=[], eval=RECORDS[1:2]),
    )
    options = tfxio.TensorFlowDatasetOptions(8, num_epochs=1, shuffle=False)
    for files, count in ((fn_args.train_files, 3), (fn_args.eval_files, 1)):
        theirs = as_lists(fn_args.data_accessor.tf_dataset_factory(files, options, None))
        assert as_lists(dv.trainer_records(fn_args, files).to_tf_dataset(8)) == theirs
        assert len(theirs) == count


def test_a_record_that_does_not_decode_is_named(tmp_path, view):
    fn_args = fn_args_of(span(tmp_path, view=view, train=[*RECORDS, b"\xff"], eval=[]))
    with pytest.raises(dv.RecordError, match=r"Split-train/part\.gz, record 20"):
        list(dv.trainer_records(fn_args, fn_args.train_files).to_tf_dataset())


def test_examples_with_no_view_are_refused(tmp_path):
    fn_args = fn_args_of(span(tmp_path, train=[{"x": 1}], eval=[]))
    with pytest.raises(dv.DataViewError, match=r"no view.*DataViewBinder"):
        dv.trainer_records(fn_args, fn_args.train_files)
