"""`to_tf_dataset` on protos gives from the kernel what the graph gives."""

import pytest

import tfx_dataview as dv
from events import events, types
from tfrecords import write_records
from tfx_dataview.protos import table

FIELDS = ["clicked", "user.id", "tags", "mask", "items.price", "items.counts", "features[price]"]


class InTheGraph(dv.ProtoDecoder):
    def decode_record(self, records):
        return super().decode_record(records)


def listed(dataset):
    return [
        {
            name: t.to_list() if hasattr(t, "to_list") else t.numpy().tolist()
            for name, t in b.items()
        }
        for b in dataset
    ]


@pytest.mark.parametrize(
    ("rows", "options", "budget"),
    [
        (None, {}, None),
        ("items", {"shuffle": True, "shuffle_seed": 1, "num_epochs": 2}, None),
        ("items", {"drop_final_batch": True}, 1200),
    ],
)
def test_the_batches_are_those_of_the_graph(tmp_path, monkeypatch, rows, options, budget):
    if budget:  # So small that even one batch is decoded in parts.
        monkeypatch.setattr(table, "_BATCH_BYTES", budget)
        monkeypatch.setattr(table, "_GROWTH", 1)
    path = write_records(tmp_path / "data", [*events(15), b"\x0a\x7f", *events(8, seed=1)])
    with pytest.warns(dv.DataViewWarning, match="record 15"):
        kernel, graph = datasets = [
            dv.read(path, kind(types().Event, FIELDS, rows=rows), on_damage="skip").to_tf_dataset(
                10, **options
            )
            for kind in (dv.ProtoDecoder, InTheGraph)
        ]
        found, expected = map(listed, datasets)
    assert kernel.element_spec == graph.element_spec
    assert found == expected


def test_a_message_type_gives_flat_tensors_and_names_a_bad_record(tmp_path):
    path = write_records(tmp_path / "data", [*events(5), b"\x0a\x7f"])
    records = dv.read(path, types().Event, columns=["ts", "clicked"])
    batches = iter(records.to_tf_dataset(4, label_key="clicked"))
    features, labels = next(batches)
    assert sorted(features) == ["ts.nanos", "ts.seconds"]
    assert labels.numpy().tolist() == [event.clicked for event in events(4)]
    with pytest.raises(dv.RecordError, match="data, record 5: "):
        next(batches)
