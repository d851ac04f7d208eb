import pickle
import warnings

import pytest

from tfrecords import example, example_list, field, sequence_example, write_records
from tfx_dataview.errors import ArgumentError, DataViewWarning, DecoderError, RecordError
from tfx_dataview.records.examples import arrays
from tfx_dataview.records.examples.feature_decoder import detect_record_type, example_decoder
from tfx_dataview.records.source import Source

CLICKS = [
    sequence_example({"user": "a"}, {"clicks": [[1], [2, 3]]}),
    sequence_example({"user": "b"}, {"clicks": [[4]]}),
]
LISTS = [
    example_list({"query": "x"}, [{"label": 1}, {"label": 0}, {"label": 0}]),
    example_list({"query": "y"}, [{"label": 2}]),
]


@pytest.fixture
def rows(tmp_path):
    """Writes a file for each list of records, and reads them all."""

    def read(*files, on_damage="fail", losses=None, **options):
        paths = [write_records(tmp_path / f"part-{n}", file) for n, file in enumerate(files)]
        source = Source(paths, example_decoder(paths, **options), on_damage)
        batches = pickle.loads(pickle.dumps(source)).batches(losses=losses)
        return [row for batch in batches for row in batch.columns.to_pylist()]

    return read


@pytest.mark.parametrize(
    ("expected", "records"),
    [
        ("example", [example({"a": 1})]),
        ("example", [example({"a": None}), b"", example({})]),
        ("example", [example({"\nstarts with a line break": "x"})]),
        ("example", [example({"holds an Example": example({"a": 1})})]),
        ("example", []),
        ("sequence", CLICKS),
        ("sequence", [sequence_example({}, {"x": [0.5, 1.5, 2.5]})]),
        ("sequence", [sequence_example({}, {"x": ["text"]})]),
        ("sequence", [sequence_example({}, {"x": []})]),
        ("sequence", [example({"a": 1}), example({"a": 1}), *CLICKS]),
        ("example-list", LISTS),
        ("example-list", [field(1, example({"label": 1}))]),
        ("example-list", [field(1, example({"text": "all ASCII"}))]),
        ("example-list", [field(1, example({"text": "x" * 300}))]),
        ("example-list", [field(2, example({"query": "no items"}))]),
        (None, [b"\x08\x01\x12\x03abc"]),
        (None, [field(1, b"N14228") + field(2, b"\x08\x01")]),
        (None, [field(1, field(1, b"name"))]),
        (None, [b'{"json": 1}']),
    ],
)
def test_recognises(expected, records, tmp_path):
    assert detect_record_type([write_records(tmp_path / "data", records)]) == expected


def test_sequences_stay_ragged(rows):
    assert rows(CLICKS) == [
        {"user": [b"a"], "##SEQUENCE##": {"clicks": [[1], [2, 3]]}},
        {"user": [b"b"], "##SEQUENCE##": {"clicks": [[4]]}},
    ]


def test_ranking_lists(rows):
    assert rows(LISTS) == [
        {"query": [b"x"], "##EXAMPLES##": {"label": [[1], [0], [0]]}},
        {"query": [b"y"], "##EXAMPLES##": {"label": [[2]]}},
    ]


def test_missing_and_empty_differ(rows):
    records = [example({"a": []}), example({"a": None}), b"", example({"a": 0})]
    assert rows(records) == [{"a": []}, {"a": None}, {"a": None}, {"a": [0]}]


def test_ints_in_feature_lists_keep_64_bits(rows):
    steps = [[2**40 + 1, -(2**63)], None, [], [2**31], [-1]]
    records = [sequence_example({}, {"t": steps, "n": [[1]]}), b"", *CLICKS]
    assert [row["##SEQUENCE##"]["t"] for row in rows(records)] == [steps, None, None, None]


def test_sequences_declared_as_examples_give_one_warning(rows):
    with pytest.warns(DataViewWarning, match=r"look like SequenceExamples.*left out") as caught:
        assert rows(CLICKS, record_type="example") == [{"user": [b"a"]}, {"user": [b"b"]}]
    assert len(caught) == 1


def test_feature_lists_that_appear_late_are_kept_or_warned_of(rows):
    records = [example({"user": "z"})] * 50 + CLICKS
    assert rows(records)[-1]["##SEQUENCE##"] == {"clicks": [[4]]}
    with pytest.warns(DataViewWarning, match="holds SequenceExamples too"):
        rows(records, record_type="example")


def test_a_right_declaration_gives_no_warning(rows):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert rows([example({"a": 1})], record_type="sequence") == [{"a": [1]}]
        assert rows(LISTS, record_type="example-list") == rows(LISTS)


def test_an_unknown_proto_says_how_to_pass_a_decoder(rows):
    with pytest.raises(DecoderError, match=r"part-0.*YourMessage.*ProtoDecoder") as raised:
        rows([b"\x08\x01"])
    assert raised.value.arguments == ["descriptor_set", "message_type", "module_file", "view"]


def test_a_misspelt_record_type(rows):
    with pytest.raises(ArgumentError, match="did you mean sequence"):
        rows(CLICKS, record_type="sequences")


@pytest.mark.parametrize("stray", [b"\x08\x01", LISTS[0], field(1, example({"text": "ASCII"}))])
def test_a_record_of_another_type_is_not_read_as_empty(rows, stray):
    records = [example({"a": 1})] * 20 + [stray, example({"a": 2})]
    with pytest.raises(RecordError, match="record 20: "):
        rows(records)
    losses = []
    assert rows(records, on_damage="skip", losses=losses) == [{"a": [1]}] * 20 + [{"a": [2]}]
    assert [loss.index for loss in losses] == [20]


@pytest.mark.parametrize("on_damage", ["fail", "skip"])
def test_a_type_clash_names_the_feature_both_types_and_the_files(rows, on_damage):
    ints, floats = [example({"age": 1})] * 5, [example({}), example({"age": 1.5})]
    with pytest.raises(RecordError, match=r"part-0, record 6: .*'age' is float here, and int64 e"):
        rows(ints + floats, on_damage=on_damage)
    with pytest.raises(RecordError, match=r"part-1, record 1: .*'age' is float.*int64 in .*part-0"):
        rows(ints, floats, on_damage=on_damage)


def test_a_type_clash_in_nested_features(rows):
    with pytest.raises(RecordError, match=r"record 2: .*clicks' is bytes here, and int64"):
        rows([*CLICKS, sequence_example({}, {"clicks": ["a"]})])
    for columns in (None, "query"):
        with pytest.raises(RecordError, match=r"record 2: .*int64_list.*float_list.*label"):
            rows([*LISTS, example_list({}, [{"label": 1}, {"label": 0.5}])], columns=columns)


def test_columns_leave_out_the_rest_and_its_clashes(rows):
    records = [example({"a": 1, "b": 1}), example({"a": 2, "b": "x"})]
    assert rows(records, columns="a") == [{"a": [1]}, {"a": [2]}]
    assert rows(records, columns=["absent"]) == [{}, {}]
    for name in ("clicks", "##SEQUENCE##", "##SEQUENCE##.clicks"):
        assert rows(CLICKS, columns=[name])[1] == {"##SEQUENCE##": {"clicks": [[4]]}}
    assert rows(LISTS, columns=["label"])[1] == {"##EXAMPLES##": {"label": [[2]]}}


def test_a_projection_narrows_the_columns(tmp_path):
    path = write_records(tmp_path / "data", [example({"a": 1, "b": 2, "c": 3})])
    decoder = example_decoder([path], columns=["a", "b"]).project(["b", "c", "absent"])
    assert next(Source(path, decoder).batches()).columns.to_pylist() == [{"b": [2]}]


def test_names_that_would_be_confused_are_refused(rows):
    for features in ({"a": 1, "a\0b": 2}, {"a\0b": 2}):
        with pytest.raises(RecordError, match=r"record 1: .*NUL"):
            rows([example({"a": 1}), example(features)])
    with pytest.raises(RecordError, match="reserved name"):
        rows([sequence_example({"##SEQUENCE##": 1}, {"a": [1]})])


def test_deep_nesting_is_refused(rows):
    groups = field(1, b"\x1b" * 500_000 + b"\x1c" * 500_000)
    with pytest.raises(RecordError, match="record 4: the record does not decode"):
        rows([*CLICKS, *CLICKS, groups])


def test_records_that_share_no_features_come_in_small_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "MAX_GAPS", 100_000)
    path = write_records(tmp_path / "data", [example({f"id_{n}": n}) for n in range(1000)])
    batches = [batch.columns for batch in Source(path, example_decoder([path])).batches()]
    assert [(batch.num_rows, batch.num_columns) for batch in batches] == [(250, 250)] * 4

    path = write_records(path, [example_list({}, [{f"id_{n}": n} for n in range(1000)])])
    with pytest.raises(RecordError, match=r"record 0: .* more than 100,000 times"):
        list(Source(path, example_decoder([path])).batches())
