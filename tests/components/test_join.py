"""DataViewJoin, against a join of parsed messages. Most tests run its steps without Beam."""

import itertools
import json
import random
from pathlib import Path

import pyarrow as pa
import pytest
from tfx import v1 as tfx
from tfx.types import standard_artifacts

import late_labels
import tfx_dataview as dv
from late_labels import PROTO, classes, joined, logs
from pipelines import BEAM_ARGS, records_in
from steps import without_beam
from tfrecords import write_records
from tfx_dataview.beam import join_records
from tfx_dataview.beam.counts import read_counts
from tfx_dataview.executors import join
from tfx_dataview.protos.definition import definition_in

Click, Purchase = classes()


@pytest.fixture
def artifact(tmp_path):
    ids = itertools.count(1)

    def artifact(splits, definition, span=0, files=2):
        made = standard_artifacts.Examples()
        made.id = next(ids)
        made.uri, made.span = str(tmp_path / f"examples-{made.id}"), span
        made.split_names = json.dumps(list(splits))
        late_labels.write_splits(made.uri, splits, files)
        if isinstance(definition, str):
            definition = late_labels.definition(definition)
        if definition:
            definition.save(f"{made.uri}/definition.json")
        return made

    return artifact


@pytest.fixture
def run(artifact):
    def run(clicks, purchases, *, on_beam=False, more=(), **properties):
        """Each log is a list of messages, or else artifacts."""
        if isinstance(clicks, list):
            clicks = artifact({"train": clicks}, "Click")
        if not purchases or not hasattr(purchases[0], "uri"):
            purchases = [artifact({"train": purchases}, "Purchase")]
        output = artifact({}, None)
        executor = join.Executor(join.Executor.Context(list(BEAM_ARGS)))
        (executor if on_beam else without_beam(executor)).Do(
            {"examples": [clicks], "other": purchases, "other_1": list(more)},
            {"output_examples": [output]},
            {"on": "id", "into": "purchases"} | properties,
        )
        return output

    return run


def clicks_in(examples, split="train"):
    return list(map(Click.FromString, records_in(f"{examples.uri}/Split-{split}/*")))


def test_several_spans_join_and_each_record_keeps_its_split_and_place(artifact, run):
    clicks, purchases = logs(0)
    first = artifact({"train": clicks[:150], "eval": clicks[150:], "none": []}, "Click", span=7)
    first.version = 2
    same_day = artifact({"train": purchases[:40], "eval": purchases[40:70]}, "Purchase", span=7)
    next_day = artifact({"all": purchases[70:]}, "Purchase", span=8)

    output = run(first, [next_day, same_day], on_beam=True)

    expected, counts = joined(clicks, purchases)
    assert clicks_in(output) == expected[:150] and clicks_in(output, "eval") == expected[150:]
    assert clicks_in(output, "none") == []
    assert {name: output.get_int_custom_property(name) for name in counts} == counts
    assert all(counts.values())
    assert (output.span, output.version, output.split_names) == (7, 2, first.split_names)
    assert output.get_string_custom_property("payload_format") == "FORMAT_PROTO"
    definition = definition_in(output.uri)
    assert (definition.types.root, definition.survey.records) == ("ads.Click", 200)
    assert {(1,), (7,), (7, 5)} <= definition.survey.written


@pytest.mark.parametrize(
    ("seed", "on", "other_on"),
    [(1, "id", None), (2, "user", "buyer"), (3, "slot", None), (4, "shop", None)],
)
def test_each_kind_of_key_over_many_partitions_and_files(seed, on, other_on, run, monkeypatch):
    monkeypatch.setattr(join_records, "_PARTITION_BYTES", 10_000)
    monkeypatch.setattr(join_records, "BATCH_BYTES", 2000)
    clicks, purchases = logs(seed)
    output = run(clicks, purchases, on=on, other_on=other_on)
    assert (clicks_in(output), read_counts(output.uri)) == joined(clicks, purchases, on, other_on)


def test_a_field_inside_a_message_keeps_its_neighbours(run):
    clicks, purchases = logs(5)
    found = clicks_in(run(clicks, purchases, into="later.purchases"))
    assert found == joined(clicks, purchases, field=lambda click: click.later.purchases)[0]
    assert {click.later.note for click in found} == {"kept"}


def test_a_single_field_takes_one_match_and_refuses_two(run):
    clicks = [Click(id="a"), Click(id="b")]
    purchases = [Purchase(id="a", amount=1), Purchase(id="z"), Purchase(id="z")]
    found = clicks_in(run(clicks, purchases, into="first"))
    assert found == [Click(id="a", first=purchases[0]), clicks[1]]
    with pytest.raises(dv.DataViewError, match=r"2 records with the key a, .*first holds one"):
        run(clicks, [*purchases, Purchase(id="a")], into="first")


def test_a_span_that_was_run_twice_is_attached_once(artifact, run):
    def day(amount, span):
        return artifact({"train": [Purchase(id="a", amount=amount)]}, "Purchase", span)

    def amounts(*arguments, **options):
        (click,) = clicks_in(run([Click(id="a")], *arguments, **options))
        return [purchase.amount for purchase in click.purchases]

    stale, later, again = day(1, 7), day(2, 8), day(3, 7)
    assert amounts([again, later, stale], more=[later]) == [3, 2]
    assert amounts([stale], more=[again]) == [1, 3]  # Two channels may be two logs.
    assert amounts([day(4, 0), day(5, 0)]) == [4, 5]  # And so may Importers, which have no spans.
    for each in (stale, again):
        each.set_string_custom_property("input_fingerprint", "the same files")
    with pytest.warns(dv.DataViewWarning, match="seem to be the same files"):
        amounts([stale], more=[again])


@pytest.mark.parametrize(
    ("purchases", "words"),
    [
        ([Purchase(id="C1")], r"Click.id .* 2 records, with keys such as c1\. .* such as C1\."),
        ([Purchase(amount=1)], "1 record, with no key"),
        ([], "0 records"),
    ],
)
def test_it_fails_if_nothing_matches(purchases, words, run):
    with pytest.raises(dv.DataViewError, match=f"Nothing matches.*{words}"):
        run([Click(id="c1"), Click()], purchases)
    with pytest.raises(dv.DataViewError, match=r"Nothing matches.*slot .* with no key"):
        run([Click(id="c1")], purchases, on="slot")


@pytest.mark.parametrize(
    ("properties", "words"),
    [
        ({"into": "purchase"}, "did you mean purchases"),
        ({"into": "price"}, "price is of type float"),
        ({"into": "bought"}, "in a oneof"),
        ({"into": "by_name"}, "is a map"),
        ({"into": "laters.purchases"}, "laters is repeated"),
        ({"on": "tags"}, "one integer, string or enum"),
        ({"on": "price"}, "one integer, string or enum"),
        ({"on": "user"}, "user is not a field of ads.Purchase"),
        ({"other_on": "buyer"}, "one is a number and one is text"),
    ],
)
def test_fields_that_cannot_work_are_refused(properties, words, run):
    with pytest.raises(dv.DataViewError, match=words):
        run([Click(id="a")], [Purchase(id="a")], **properties)


def test_logs_that_would_be_misread_are_refused(artifact, run):
    clicks, purchases = [Click(id="a")], [Purchase(id="a")]
    with pytest.raises(dv.DataViewError, match="do not say their message type"):
        run(artifact({"train": clicks}, None), purchases)
    with pytest.raises(dv.DataViewError, match=r"have ads\.Click\.purchases already"):
        run(run(clicks, purchases), purchases)
    older = late_labels.definition("Purchase", PROTO.replace("sint64 buyer", "int64 buyer"))
    with pytest.raises(dv.DataViewError, match=r"buyer \(field 2\) is int64 in span 3 of `other`"):
        run(clicks, [artifact({"train": purchases}, older, span=3)])
    with pytest.raises(dv.DataViewError, match=r"do not look like ads\.Purchase"):
        run(clicks, [artifact({"train": [b"\x08\x01\x4a\x00"] * 20}, None)])
    broken = artifact({"train": [*purchases * 300, b"\x32\x7f"]}, None, files=1)
    with pytest.raises(dv.RecordError, match=r"part-0\.gz, record 300"):
        run(clicks, [broken])
    assert clicks_in(run(clicks, [artifact({"train": purchases}, None)]))[0].purchases


def test_a_field_of_the_other_log_is_not_new_because_no_match_had_it(artifact, run):
    has_receipts = late_labels.definition("Purchase", written=[(1,), (6,)])
    output = run([Click(id="a")], [artifact({"train": [Purchase(id="a")]}, has_receipts)])
    definition = definition_in(output.uri)
    assert (7, 6) in definition.ever_written - definition.survey.written


@pytest.fixture
def peak(monkeypatch):
    """Scale the limits down, and return the most that Arrow has held after any of its `take`s."""
    for name in ("BATCH_BYTES", "_MOST_ATTACHED", "_PARTITION_BYTES"):
        monkeypatch.setattr(join_records, name, 200_000)
    monkeypatch.setattr(join_records, "_FILE_BYTES", 4_000_000)
    take, before, seen = join_records._take, pa.total_allocated_bytes(), []

    def watched(*arguments):
        result = take(*arguments)
        seen.append(pa.total_allocated_bytes() - before)
        return result

    monkeypatch.setattr(join_records, "_take", watched)
    return lambda: max(seen)


RECEIPT = random.Random(0).randbytes(10_000)


def test_a_key_that_is_common_in_the_first_log_is_written_in_pieces(peak, run):
    purchases = [Purchase(id="bot", receipt=RECEIPT)] * 2
    output = run([Click(id="bot", price=n) for n in range(1000)], purchases)
    found = clicks_in(output)
    assert sorted(click.price for click in found) == list(range(1000))
    assert all(list(click.purchases) == purchases for click in found)
    assert len(list(Path(output.uri).glob("Split-train/*"))) == 6  # 20 MB, from two files.
    assert peak() < 1_500_000


def test_one_file_may_ask_for_all_of_a_large_second_log(peak, artifact, run):
    purchases = [Purchase(id=f"c{n}", receipt=RECEIPT) for n in range(1000)]
    clicks = artifact({"train": [Click(id=f"c{n}") for n in range(1000)]}, "Click", files=1)
    output = run(clicks, [artifact({"train": purchases}, "Purchase", files=100)])
    assert read_counts(output.uri)["other_matched"] == 1000
    assert peak() < 2_000_000


def test_a_key_that_is_common_in_the_second_log_streams_by_or_is_refused(peak, artifact, run):
    purchases = [Purchase(id="a")] + [Purchase(id="bot", receipt=RECEIPT)] * 1000
    others = [artifact({"train": purchases}, "Purchase", files=100)]
    assert read_counts(run([Click(id="a")], others).uri)["other_unmatched"] == 1000
    with pytest.raises(dv.DataViewError, match=r"at least \d\d records with the key bot.*keep_fn"):
        run([Click(id="bot")], others)
    assert peak() < 1_500_000


@pytest.fixture
def nodes(tmp_path):
    """Clicks of one day, the purchases of that day and the next, and their join."""
    (tmp_path / "ads.desc").write_bytes(late_labels.descriptors().SerializeToString())
    clicks, purchases = logs(6)
    write_records(tmp_path / "Click/day-1/part", clicks)
    write_records(tmp_path / "Purchase/day-1/part", purchases[:50])
    write_records(tmp_path / "Purchase/day-2/part", purchases[50:])

    def take_in(name, day):
        return dv.DataViewExampleGen(
            tmp_path / name,
            tfx.proto.Input(splits=[{"name": "all", "pattern": "day-{SPAN}/*"}]),
            range_config=tfx.proto.RangeConfig(
                static_range={"start_span_number": day, "end_span_number": day}
            ),
            descriptor_set=tmp_path / "ads.desc",
            message_type=name,
        ).with_id(f"{name}{day}")

    sources = [take_in("Click", 1), take_in("Purchase", 1), take_in("Purchase", 2)]
    first, *others = (each.outputs["examples"] for each in sources)
    node = dv.DataViewJoin(first, others, on="id", into="purchases")
    return [*sources, node], joined(clicks, purchases)[1]


@pytest.mark.slow
@pytest.mark.one_line("1.16")
def test_as_airflow_runs_it(nodes, workspace):
    from tfx_dataview.orchestration.airflow_task import run_node

    pipeline = workspace.pipeline(nodes[0])
    for node in pipeline.components:
        run_node(pipeline, node, "run", {})
    (output,) = Path(workspace.root).glob("DataViewJoin/output_examples/*")
    assert read_counts(str(output)) == nodes[1]


@pytest.mark.slow
@pytest.mark.one_line("1.21")
def test_as_kubeflow_runs_it(nodes, workspace, tmp_path):
    import buckets
    from kubeflow_backend import Run, in_process

    dv.compile_for_kubeflow(workspace.pipeline(nodes[0]), "image", tmp_path / "spec.yaml")
    with buckets.serving("gs") as store:
        run = Run(tmp_path / "spec.yaml", store, "run")
        run.run_all(in_process)
    metadata = run.outputs["DataViewJoin"]["output_examples"]["metadata"]
    assert {name: metadata[name] for name in nodes[1]} == nodes[1]
    assert metadata["span"] == 1


@pytest.mark.slow
@pytest.mark.one_line("1.16")
def test_a_resolver_gives_spans_and_a_late_file_is_a_cache_miss(nodes, workspace, tmp_path):
    counts, descriptors = nodes[1], tmp_path / "ads.desc"
    typed = {"descriptor_set": descriptors, "message_type": "Purchase"}
    days = tfx.proto.Input(splits=[{"name": "all", "pattern": "day-{SPAN}/*"}])

    def run(day, *, joins=True):
        only = {"start_span_number": day, "end_span_number": day}
        range_config = tfx.proto.RangeConfig(static_range=only)
        source = dv.DataViewExampleGen(tmp_path / "Purchase", days, None, range_config, **typed)
        if not joins:
            return workspace.run(source, cache=True)
        runs = tfx.dsl.Channel(type=standard_artifacts.Examples, producer_component_id=source.id)
        both = tfx.proto.RangeConfig(static_range={"start_span_number": 1, "end_span_number": 2})
        spans = tfx.dsl.Resolver(
            tfx.dsl.experimental.SpanRangeStrategy, config={"range_config": both}, examples=runs
        ).with_id("Spans")
        spans.add_upstream_node(source)
        clicks = dv.DataViewExampleGen(
            tmp_path / "Click", days, descriptor_set=descriptors, message_type="Click"
        ).with_id("Clicks")
        first = clicks.outputs["examples"]
        node = dv.DataViewJoin(first, spans.outputs["examples"], on="id", into="purchases")
        workspace.run(clicks, source, spans, node, cache=True)
        return read_counts(workspace.output(node, "output_examples").uri)

    run(1, joins=False)
    assert run(2) == counts
    write_records(tmp_path / "Purchase/day-2/late", [Purchase(id="no such click")])
    assert run(2) == counts | {"other_unmatched": counts["other_unmatched"] + 1}
