"""Files that other tools wrote, against TensorFlow's reader and protobuf's parser."""

import pytest

from tfx_dataview.files.finding import find_files
from tfx_dataview.records.examples.feature_decoder import detect_record_type, example_decoder
from tfx_dataview.records.source import Source

pytestmark = pytest.mark.filterwarnings("ignore::tfx_dataview.errors.DataViewWarning")


def values_of(feature):
    kind = feature.WhichOneof("kind")
    return kind and list(getattr(feature, kind).value)


def features_of(features):
    return {name: values_of(feature) for name, feature in features.feature.items()}


def parsed(record, record_type):
    import tensorflow as tf
    from tensorflow_serving.apis.input_pb2 import ExampleListWithContext

    if record_type == "example-list":
        message = ExampleListWithContext.FromString(record)
        items = [features_of(item.features) for item in message.examples]
        lists = {name: [item.get(name) for item in items] for name in set().union(*items)}
        return features_of(message.context.features) | lists
    message = tf.train.SequenceExample.FromString(record)
    lists = message.feature_lists.feature_list
    steps = {name: list(map(values_of, lists[name].feature)) for name in lists}
    return features_of(message.context) | steps


def present(row):
    row = row | row.get("##SEQUENCE##", {}) | row.get("##EXAMPLES##", {})
    return {
        name: str(values)  # NaN equals NaN as text.
        for name, values in row.items()
        if not name.startswith("##") and values is not None and set(map(repr, values)) != {"None"}
    }


@pytest.mark.parametrize(
    ("name", "compression", "record_type", "count"),
    [
        ("taxi/Split-eval", "GZIP", "example", 5091),
        ("iris/train", "", "example", 130),
        ("scio/eval", "", "example", 208),
        ("toy/toy.tfe-tfrecord@2", "GZIP", "example", 4),
        ("audioset", "", "sequence", 586),
        ("ranking", "", "example-list", 46),
    ],
)
def test_every_value(shared_data, name, compression, record_type, count):
    import tensorflow as tf

    paths = find_files(shared_data / name)
    assert detect_record_type(paths) == record_type
    batches = Source(paths, example_decoder(paths)).batches()
    rows = [present(row) for batch in batches for row in batch.columns.to_pylist()]
    (records,) = tf.data.TFRecordDataset(paths, compression).batch(10_000)
    assert rows == [present(parsed(record, record_type)) for record in records.numpy()]
    assert len(rows) == count


def test_event_logs_are_records_of_another_type(shared_data):
    paths = find_files(shared_data / "events")
    assert detect_record_type(paths) is None
    assert sum(map(len, Source(paths, None).raw_batches())) == 1203
