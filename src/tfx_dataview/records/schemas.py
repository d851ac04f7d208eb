"""Read the schema that is kept beside records."""

from __future__ import annotations

import contextlib
import os
from typing import Union

from google.protobuf import message, text_format
from tensorflow_metadata.proto.v0.schema_pb2 import Schema

from tfx_dataview.errors import ArgumentTypeError, FileError
from tfx_dataview.files.filesystem import AnyPath, open_file

SchemaLike = Union[Schema, AnyPath]  # noqa: UP007  (A message class of protobuf 3 lacks `|`.)


def load_schema(schema: SchemaLike) -> Schema:
    """Return the Schema in a file, text or binary. A Schema is returned as it is."""
    if isinstance(schema, Schema):
        return schema
    if not isinstance(schema, str | os.PathLike):
        raise ArgumentTypeError(
            f"A schema is a Schema proto or the path of one, not a {type(schema).__name__}."
        )
    with open_file(schema) as file:
        content = file.read()
    try:
        return text_format.Parse(content.decode("utf-8-sig"), Schema())
    except (text_format.ParseError, UnicodeDecodeError) as error:
        with contextlib.suppress(message.DecodeError):
            binary = Schema.FromString(content)
            if any(feature.type for feature in binary.feature):  # Statistics parse, with no types.
                return binary
        raise FileError(f"{schema} is not a Schema, as text or serialized: {error}") from error
