"""Traces a decoder once, into a graph that carries its tables, variables and assets along."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf
from google.protobuf.message import Message
from tfx_bsl.coders.tf_graph_record_decoder import LoadedDecoder, TFGraphRecordDecoder

from tfx_dataview.decoders.contract import RECORDS_SPEC
from tfx_dataview.errors import DataViewError, DecoderError
from tfx_dataview.views.modules.blame import describe

_STATE = "state_"
_INDEX_SIGNATURE = "__record_index_tensor_name__:"  # Part of tfx-bsl's format.


@contextlib.contextmanager
def eagerly() -> Iterator[None]:
    """Run eagerly, even if the caller is building a graph."""
    if tf.executing_eagerly():
        yield
    else:
        with tf.init_scope(), tf.__internal__.eager_context.eager_mode():
            yield


def require_decoder(value: object, subject: str = "The decoder is") -> None:
    """Raise unless `value` is a decoder. `subject` starts the message."""
    if isinstance(value, TFGraphRecordDecoder | LoadedDecoder):
        return
    if isinstance(value, type) and issubclass(value, TFGraphRecordDecoder):
        raise DecoderError(
            f"{subject} the class {value.__name__}, not an instance. Write {value.__name__}()."
        )
    if isinstance(value, type) and issubclass(value, Message):
        name = value.__name__
        raise DecoderError(
            f"{subject} the message class {name}, not a decoder. Write dv.ProtoDecoder({name})."
        )
    found = "None" if value is None else f"a {type(value).__name__}"
    raise DecoderError(
        f"{subject} {found}, not a TFGraphRecordDecoder. Use a decoder such as "
        "dv.ProtoDecoder(MyMessage), or an instance of your own subclass."
    )


class TracedDecoder(TFGraphRecordDecoder):
    """The graph of another decoder. That decoder's Python code runs once, here."""

    def __init__(self, decoder: TFGraphRecordDecoder) -> None:
        require_decoder(decoder)
        name = f"{type(decoder).__name__}.decode_record"

        def decode_record(records: tf.Tensor) -> dict[str, Any]:
            return _tensor_dict(decoder.decode_record(records), name)

        function = tf.function(decode_record, input_signature=[RECORDS_SPEC], autograph=False)
        try:
            self.function = function.get_concrete_function()
            self._index_name = decoder.record_index_tensor_name
        except DataViewError:
            raise
        except Exception as error:
            raise DecoderError(
                f"{name} cannot be traced into a graph. It gets a symbolic batch of records, so "
                f"it must use TensorFlow ops throughout.\n{describe(error)}"
            ) from error
        assets = [a for a in _attributes(decoder) if isinstance(a, tf.saved_model.Asset)]
        self.has_assets = bool(assets)
        self._state = _attach_state(self.function, assets)

    def decode_record(self, records: tf.Tensor) -> dict[str, Any]:
        return self.function(records)

    @property
    def record_index_tensor_name(self) -> str | None:
        return self._index_name

    def save(self, path: str) -> None:
        """Write what tfx-bsl writes, with the state at the root too, where a loader restores it."""
        root = tf.Module()
        root.decode_fun = self.function
        root.state = self._state
        signatures = {}
        if name := self._index_name:
            constant = tf.function(lambda: name, input_signature=[], autograph=False)
            signatures[_INDEX_SIGNATURE + name] = constant.get_concrete_function()
        tf.saved_model.save(root, path, signatures=signatures)

    def _make_concrete_decode_function(self) -> Any:
        return self.function


def function_of(decoder: TracedDecoder | LoadedDecoder) -> Any:
    """Return the concrete function that holds a decoder's graph."""
    return decoder.function if isinstance(decoder, TracedDecoder) else decoder._decode_fun


def state_of(decoder: LoadedDecoder) -> list[Any]:
    """Return a loaded view's tables, variables and assets, for a model that calls it to track."""
    children = vars(function_of(decoder))
    return [value for name, value in children.items() if name.startswith(_STATE)]


def _tensor_dict(outputs: object, function_name: str) -> dict[str, Any]:
    if not isinstance(outputs, Mapping) or not outputs:
        found = "no outputs" if isinstance(outputs, Mapping) else f"a {type(outputs).__name__}"
        raise DecoderError(f"{function_name} returned {found}. Return a dict of named tensors.")
    for name, value in outputs.items():
        if not isinstance(name, str) or not name:
            raise DecoderError(f"{function_name} named an output {name!r}. Name it with a string.")
        if not isinstance(value, tf.Tensor | tf.RaggedTensor | tf.SparseTensor):
            raise DecoderError(
                f"Output {name!r} of {function_name} is a {type(value).__name__}. Each output "
                "must be one Tensor, RaggedTensor or SparseTensor."
            )
    return dict(outputs)


def _attach_state(function: Any, assets: list[tf.saved_model.Asset]) -> list[Any]:
    """Make the tables, variables and assets that `function` uses its children in a SavedModel.

    After loading, tfx-bsl keeps the function alone, so whatever hung only from the root would be
    collected.
    """
    state = list(assets)
    for capture in function.captured_inputs:
        owner = getattr(capture, "_parent_trackable", lambda: None)()
        if owner is not None:
            state.append(owner)
    state += function.variables
    own_children = function._trackable_children
    children = {f"{_STATE}{number}": value for number, value in enumerate(state)}
    function._trackable_children = lambda *args, **kwargs: own_children(*args, **kwargs) | children
    return state


def _attributes(decoder: object) -> Iterator[object]:
    """Yield the attribute values of `decoder`, looking into containers and inner decoders."""
    pending, seen = [decoder], set()
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list | tuple):
            pending += value
        elif isinstance(value, TFGraphRecordDecoder):
            pending += getattr(value, "__dict__", {}).values()
        elif isinstance(value, LoadedDecoder):
            pending += state_of(value)
        else:
            yield value
