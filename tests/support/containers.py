"""Writes records in each container, with no code of the product."""

import dataclasses
import gzip
import io
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tfrecords import frame, varint

COMPRESS = {
    None: bytes,
    "gzip": gzip.compress,
    "zlib": zlib.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def delimited(records):
    return b"".join(varint(len(record)) + record for record in records)


def parquet(columns, **options):
    written = io.BytesIO()
    pq.write_table(pa.table(columns), written, **options)
    return written.getvalue()


@dataclasses.dataclass(frozen=True)
class Format:
    container: str
    compression: str | None = None

    def __str__(self):
        return f"{self.container}-{self.compression or 'plain'}"

    @property
    def options(self):
        """What `dv.read` and DataViewExampleGen have to be told."""
        if self.container == "parquet":
            return {"record_column": "payload"}
        return {"container": self.container}

    @property
    def flags(self):
        return [f"--{name.replace('_', '-')}={value}" for name, value in self.options.items()]

    def encode(self, records):
        if self.container == "parquet":
            columns = {"n": range(len(records)), "payload": pa.array(records, pa.binary())}
            rows = max(len(records) // 8, 2)
            return parquet(columns, row_group_size=rows, compression=self.compression or "none")
        if self.container == "delimited":
            return COMPRESS[self.compression](delimited(records))
        framed = map(frame, records) if self.container == "tfrecord" else records
        return COMPRESS[self.compression](b"".join(framed))

    def write(self, folder, records, name="part"):
        """Write into `folder`, and return the file and index of each record."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        parts = [[r] for r in records] if self.container == "message" else [list(records)]
        places = []
        for number, part in enumerate(parts):
            path = Path(folder, f"{name}-{number:04}")
            path.write_bytes(self.encode(part))
            places += [(str(path), index) for index in range(len(part))]
        return places


FORMATS = [
    Format(container, compression)
    for container in ("tfrecord", "delimited", "message", "parquet")
    for compression in (None, "gzip", "zstd")
]
