"""From what a user names, files or an artifact and perhaps a decoder, to a Source."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable
from typing import Any

from tfx_dataview.errors import ArgumentError, ArgumentTypeError, did_you_mean
from tfx_dataview.files.finding import find_files
from tfx_dataview.readers import artifacts
from tfx_dataview.records.columns import leaves
from tfx_dataview.records.examples.decoder import FeatureDecoder, RecordType, example_decoder
from tfx_dataview.records.source import OnDamage, Source


def open_source(
    source: Any,
    decoder: Any = None,
    *,
    split: str | None = None,
    record_type: RecordType = "auto",
    columns: Iterable[str] | None = None,
    on_damage: OnDamage = "fail",
) -> Source:
    """Find the files and their decoder, and look at the first records. See `read`."""
    names = column_names(columns)
    if isinstance(source, Iterable) and not isinstance(source, str | bytes):
        source = list(source)
    if examples := _artifacts(source):
        paths = artifacts.split_files(examples, _split(examples, split))
        if decoder is None and record_type == "auto":
            decoder = artifacts.bound_view(examples)
    elif split is not None:
        raise ArgumentError(
            "split is for an Examples artifact. For files, name the split's folder."
        )
    else:
        paths = find_files(source)
    if decoder is None:
        return Source(paths, example_decoder(paths, record_type, names), on_damage)
    if record_type != "auto":
        raise ArgumentError("Pass a decoder or a record_type, not both: a decoder knows its type.")
    files = Source(paths, on_damage=on_damage)
    sample = files.sample()  # Refuses another file format before TensorFlow is imported.
    from tfx_dataview.views.decoder import ViewDecoder

    view = ViewDecoder(decoder, names)
    for batch in sample[:1]:
        view.check(batch)
    return files.with_decoder(view)


def column_names(columns: Iterable[str] | None) -> list[str] | None:
    """Return `columns` as a list without repeats. One name stands for a list of it."""
    if columns is None:
        return None
    is_many = isinstance(columns, Iterable) and not isinstance(columns, str)
    names = list(columns) if is_many else [columns]
    if not names:
        raise ArgumentError("columns is empty. Name at least one, or leave it out to read all.")
    if not all(isinstance(name, str) for name in names):
        raise ArgumentTypeError(f"columns must be a list of names, not {columns!r}.")
    return list(dict.fromkeys(map(str, names)))


def require_columns(source: Source, names: list[str] | None) -> None:
    """Refuse a feature that no record has. This reads only until each has been seen."""
    if not names or not isinstance(source.decoder, FeatureDecoder):
        return
    unseen, has_records = set(names), False
    for batch, _ in source.batches(losses=[]):
        has_records = True
        unseen -= {name for path, _ in leaves(batch) for name in (*path, ".".join(path))}
        if not unseen:
            return
    if has_records:
        decoder = dataclasses.replace(source.decoder, projections=())
        whole = dataclasses.replace(source, decoder=decoder, on_damage="skip")
        first = itertools.islice(whole.batches(losses=[]), 1)
        known = [path[-1] for batch, _ in first for path, _ in leaves(batch)]
        name = min(unseen)
        raise ArgumentError(f"No record has a feature {name!r}{did_you_mean(name, known) or '.'}")


def _artifacts(source: Any) -> list[Any]:
    # By their attributes, since an import of TFX's classes brings TensorFlow.
    if hasattr(source, "type_name") and not hasattr(source, "uri"):
        if not (found := list(source.get())):
            raise ArgumentError(
                "The channel holds no artifact yet. Run its component in an InteractiveContext, "
                "or take the artifact from the metadata store."
            )
        source = found
    items = source if isinstance(source, list) else [source]
    if not all(hasattr(item, "mlmd_artifact") for item in items):
        return []
    for item in items:
        if item.type_name != "Examples":
            raise ArgumentTypeError(f"Expected an Examples artifact, not a {item.type_name}.")
    return items


def _split(examples: list[Any], split: str | None) -> str:
    names = artifacts.split_names(examples)
    if split is None and len(names) != 1:
        raise ArgumentError(f"Say which split to read, with split=. The examples have {names}.")
    return names[0] if split is None else split
