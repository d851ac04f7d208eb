"""A Trainer's records, through the view that they are bound to."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.finding import find_files
from tfx_dataview.readers.artifacts import COMPONENT_CURE
from tfx_dataview.readers.read import Records
from tfx_dataview.records.source import Source
from tfx_dataview.views.view_decoder import ViewDecoder


def trainer_records(fn_args: Any, files: Sequence[str]) -> Records:
    """Open some of a Trainer's files, as `dv.read` does.

    Their `to_tf_dataset` gives the tensors that `fn_args.data_accessor` would. It decodes protos
    faster, and an error names the file and the record.

    Args:
        fn_args: What Trainer passed to `run_fn`.
        files: Its `train_files` or its `eval_files`.
    """
    if not (view := trainers_view(fn_args)):
        raise ArgumentError(
            "Trainer's examples have no view. Give it the output of DataViewBinder, or read them "
            "with `fn_args.data_accessor`."
        )
    # No guess from a sample: the pipeline has compared each span's definition with the view.
    return Records(Source(find_files(files), ViewDecoder(view), cure=COMPONENT_CURE))


def trainers_view(fn_args: Any) -> str | None:
    """Return the folder of the view that a Trainer's examples are bound to."""
    # FnArgs has the decode function, but not the view's folder; the dataset factory closes over it.
    factory = fn_args.data_accessor.tf_dataset_factory
    return inspect.getclosurevars(factory).nonlocals.get("data_view_uri")
