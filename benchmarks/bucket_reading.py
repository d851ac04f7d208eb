"""Count the bytes that commands fetch from S3 and Cloud Storage, on servers at loopback.

The peer is the same reader on the file object that the store's client opens by default.
"""

import contextlib
import gzip
import io
import random
import sys
from pathlib import Path
from unittest import mock

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

import buckets
from measure import report
from tfrecords import example, frame
from tfx_dataview.cli import main as command
from tfx_dataview.files import filesystem

MIB = 1 << 20
JOBS = {
    "`head -n 1`, four files": ["head", "plain", "-n", "1"],
    "`stats`, one file": ["stats", "plain/0", "--workers", "2", "--json"],
    "`stats`, one gzip file": ["stats", "zipped.gz", "--workers", "2", "--json"],
}


def records(size):
    rng = random.Random(0)
    some = b"".join(frame(example({"id": n, "noise": rng.randbytes(1000)})) for n in range(1000))
    return some * (size // len(some) + 1)


def traffic(store, name, path, *flags):
    """Return the MiB fetched, the number of downloads and the command's output."""
    store.fetched = store.downloads = 0
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert command([name, f"{store.url}/{path}", *flags]) == 0
    return store.fetched / MIB, store.downloads, output.getvalue()


def compare(store, job):
    fetched, downloads, answer = traffic(store, *JOBS[job])
    with mock.patch.object(filesystem, "RemoteFile", lambda client, path, url: client.open(path)):
        peer_fetched, peer_downloads, peer_answer = traffic(store, *JOBS[job])
    assert answer == peer_answer
    return {
        "Store": store.url.partition(":")[0],
        "Command": job,
        "Our MiB": fetched,
        "Our downloads": downloads,
        "Client's MiB": peer_fetched,
        "Client's downloads": peer_downloads,
    }


def main():
    data, rows = records(64 * MIB), []
    zipped = gzip.compress(data, 1)
    for scheme in ("s3", "gs"):
        with buckets.serving(scheme) as store:
            for number in range(4):
                store.put(f"plain/{number}", data)
            store.put("zipped.gz", zipped)
            rows += [compare(store, job) for job in JOBS]
    report(f"Files of {len(data) / MIB:.1f} MiB, or {len(zipped) / MIB:.1f} as gzip", rows)


if __name__ == "__main__":
    main()
