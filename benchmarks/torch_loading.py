"""One shuffled epoch of the flights through PyTorch's DataLoader, beside the tfrecord package.

It needs `torch` and `tfrecord`, which `make` does not install.
"""

import importlib.util
import sys
import tempfile
from pathlib import Path

import tfx_dataview as dv
from flights_data import folder
from measure import race, report

if not all(map(importlib.util.find_spec, ["torch", "tfrecord"])):
    print("\nLeaving out PyTorch: install torch and tfrecord.")
    sys.exit()

import torch
from tfrecord.tools.tfrecord2idx import create_index
from tfrecord.torch.dataset import TFRecordDataset
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

NAMES = ["flight", "month", "hour", "distance"]
BATCH = 1024


class Ours(IterableDataset):
    def __init__(self, records):
        self.records, self.names = records, records.schema.names

    def __iter__(self):
        worker = get_worker_info()
        for batch in self.records.shard(worker.id, worker.num_workers).batches(BATCH, shuffle=True):
            yield {name: torch.tensor(batch[name].to_numpy()) for name in self.names}


def miles(dataset, batch_size):
    return sum(int(b["distance"].sum()) for b in DataLoader(dataset, batch_size, num_workers=2))


if __name__ == "__main__":
    (file,) = map(str, folder("examples").iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        index = str(Path(scratch, "index"))
        create_index(file, index)  # Its workers need one, and it is given that for free.
        peer = TFRecordDataset(file, index, dict.fromkeys(NAMES, "int"), shuffle_queue_size=10_000)
        routes = {
            "tfrecord": lambda: miles(peer, BATCH),
            "Ours": lambda: miles(Ours(dv.read(file, columns=NAMES)), None),
        }
        times = race(routes, repeat=2)
    peer = times["tfrecord"]
    assert times["Ours"].result == peer.result
    rows = [
        {"Reader": name, "CPU s": each.cpu, "Wall s": each.wall, "CPU ratio": peer.cpu / each.cpu}
        for name, each in times.items()
    ]
    report("Four features of the flights, two workers", rows)
