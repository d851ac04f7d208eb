"""Which spans can be read through one view, and that those that cannot are refused."""

import collections
import itertools
import json
import shutil
import warnings
from pathlib import Path

import pytest
from tfx.types import standard_artifacts

import tfx_dataview as dv
from pipelines import BEAM_ARGS
from tfx_dataview.errors import DecoderError
from tfx_dataview.executors import binder, bulk_inferrer, evaluator, statistics, transform
from tfx_dataview.protos.definition import definition_in
from tfx_dataview.protos.descriptors import types_of
from tfx_dataview.protos.survey import Unknown
from tfx_dataview.protos.typed import Selection, TypedDecoder
from tfx_dataview.readers.artifacts import check_decoder, compare_spans
from tfx_dataview.views.store import save_view
from versions import span, versions

STORED = Path(__file__).parents[1] / "stored"
NOW = "double price = 1; int32 count = 2; int32 boost = 8; float unread = 9;"
BODIES = {
    "now": NOW,
    "floats": NOW.replace("double", "float"),
    "zigzag": NOW.replace("int32 count", "sint32 count"),
    "narrow": NOW.replace("int32 boost = 8;", ""),
    "renamed": NOW.replace("count", "amount"),
    "elsewhere": NOW.replace("float unread", "string unread"),
}


@pytest.fixture(scope="module")
def v():
    return collections.namedtuple("V", BODIES)(*versions(*BODIES.values()))


@pytest.fixture(scope="module")
def view(v, tmp_path_factory):
    folder = tmp_path_factory.mktemp("view")
    save_view(dv.ProtoDecoder(v.now.cls, ["price", "count", "boost"]), folder)
    return folder


@pytest.fixture
def day(tmp_path, view):
    """Make the next span. `boost` gives that field of each record, by its number."""
    numbers = itertools.count(1)

    def day(version, boost=lambda n: n % 5, *, stored=True, size=50, view=view, **definition):
        boosts = [{"boost": boost(n)} if boost else {} for n in range(size)]
        records = [version.record(price=1.5, **each) for each in boosts]
        number = next(numbers)
        return span(tmp_path / str(number), number, records, stored and version, view, **definition)

    return day


def reasons(*spans):
    """Also see that those that agree are then taken."""
    found = compare_spans(spans)
    kept = [each for each, agreement in zip(spans, found, strict=True) if agreement.agrees]
    assert all(each.agrees for each in compare_spans(kept))
    return ["; ".join(each.reasons) for each in found]


def test_each_span_is_judged_on_the_fields_of_the_view(v, day):
    spans = day(v.floats), day(v.zigzag), day(v.narrow, None), day(v.elsewhere), day(v.now)
    assert reasons(*spans) == [
        "price (field 1) is float in the span and double in the view",
        "count (field 2) is sint32 in the span and int32 in the view",
        "boost (field 8) is new: the definition of the span has no such field",
        "",
        "",
    ]


def test_a_rename_is_one_warning_for_all_spans(v, day):
    spans = [day(v.renamed), day(v.renamed), day(v.now)]
    with pytest.warns(dv.DataViewWarning) as caught:
        assert len(dv.read(spans).to_arrow()) == 150
    assert [str(each.message) for each in caught] == [
        "In span 1, span 2: count (field 2) is named amount in the span."
    ]
    assert compare_spans(spans)[0].renamed == {"amount": "count"}


@pytest.mark.parametrize("stored", [True, False])
def test_a_field_that_only_the_newer_records_have_is_new(v, day, stored):
    spans = [day(v.now, None, stored=stored) for _ in range(2)] + [day(v.now), day(v.now)]
    record = "record" if stored else "sampled record"
    new = f"boost (field 8) is new: no {record} has it, and 80% of 50 records of span 4 do"
    assert reasons(*spans) == [new, new, "", ""]
    assert reasons(*spans[::-1]) == ["", "", new, new]
    assert reasons(*spans[:2]) == ["", ""]


@pytest.mark.parametrize("stored", [True, False])
def test_a_field_that_is_only_unset_on_some_days_is_not(v, day, stored):
    def agree(*boosts, size=50):
        return not any(reasons(*(day(v.now, each, stored=stored, size=size) for each in boosts)))

    assert agree(lambda n: n, None, lambda n: n)
    assert agree(None, None, lambda n: 1)  # A weekend.
    assert agree(None, lambda n: 1, lambda n: 2)  # The days of the week, from 0.
    assert agree(None, lambda n: n < 3)  # Chance.
    assert agree(None, lambda n: 7 * (n < 9), size=1000)  # A burst.
    assert not agree(None, lambda n: 7 * (n < 50), size=1000)


def test_nor_is_one_that_earlier_spans_had_or_that_the_user_vouches_for(v, day):
    assert reasons(day(v.now, None, written_before={(8,)}), day(v.now)) == ["", ""]
    assert reasons(day(v.now, None, is_trusted=True), day(v.now)) == ["", ""]


def test_a_span_with_no_definition_is_sampled_and_that_is_said(v, day):
    floats, sound, gone = (day(each, stored=False) for each in (v.floats, v.now, v.now))
    shutil.rmtree(gone.uri)
    clash, *others = reasons(floats, sound, gone)
    assert "does not decode: price (field 1) is declared as double but holds a 4-b" in clash
    assert others == ["", ""]
    with pytest.warns(dv.DataViewWarning, match="In span 2: no definition is stored, so only a"):
        dv.read(sound)


def test_a_sample_tells_damage_from_another_type(v, view, tmp_path):
    def reason(bad):
        records = [v.now.record(count=1)] * (50 - bad) + [b"\x10"] * bad
        return reasons(span(tmp_path, 1, records, None, view))[0]

    assert reason(5) == "" and "a sampled record does not decode" in reason(6)


def test_records_that_have_a_field_which_their_definition_lacks_say_so(v, view, tmp_path):
    stale = span(tmp_path, 1, [v.now.record(boost=3)], v.narrow, view)
    assert reasons(stale)[0].endswith("Its records do, so run it again under the new definition")


def test_a_view_with_no_plan_has_the_spans_compared_with_the_newest(v, day, view, tmp_path):
    graph = shutil.copytree(view, tmp_path / "graph", ignore=shutil.ignore_patterns("plan.json"))
    spans = [day(v.elsewhere, view=graph), day(v.narrow, None, view=graph)]
    spans += [day(v.floats, stored=False, view=graph), day(v.now, view=graph)]
    changed, narrow, unknown, newest = compare_spans(spans)
    assert changed.reasons[0].startswith("unread (field 9) is string in this span and float in spa")
    assert narrow.agrees and "boost (field 8) is new" in narrow.notes[0]
    assert unknown.agrees and "no definition" in unknown.notes[0]
    assert newest.agrees and not newest.notes


def test_the_view_of_a_span_that_is_left_out_does_not_judge_the_others(v, day, tmp_path):
    save_view(dv.ProtoDecoder(v.now.cls, ["count"]), tmp_path / "counts")
    spans = day(v.floats), day(v.now), day(v.zigzag, view=tmp_path / "counts")
    assert [bool(each) for each in reasons(*spans)] == [True, False, True]


def test_a_decoder_that_is_not_the_bound_view_is_checked_on_its_own_fields(v, day):
    spans = [day(v.zigzag)]
    with warnings.catch_warnings():
        warnings.simplefilter("error", dv.DataViewWarning)
        check_decoder(spans, TypedDecoder(Selection(v.zigzag.types)))
        check_decoder(spans, TypedDecoder(Selection(types_of(v.now.cls), ["price"])))
    with pytest.raises(DecoderError, match=r"count \(field 2\) is sint32"):
        check_decoder(spans, TypedDecoder(Selection(v.now.types)))


def artifact(kind, folder):
    made = kind()
    made.uri = str(folder)
    return [made]


def test_every_component_and_read_refuse_spans_that_disagree(v, day, view, tmp_path):
    spans = [day(v.zigzag), day(v.now)]
    given, output = {"examples": spans}, tmp_path / "output"

    def run(module, inputs, outputs, **properties):
        executor = module.Executor(module.Executor.Context(list(BEAM_ARGS)))
        executor.Do(inputs, outputs, properties)

    def infer():
        spec = bulk_inferrer.executor.model_spec_pb2.InferenceSpecType()
        spec.saved_model_spec.model_path = str(output)
        bulk_inferrer.Executor()._run_model_inference(None, None, spans, None, None, spec)

    steps = [
        lambda: dv.read(spans),
        lambda: run(
            binder, {"input_examples": spans[:1], "data_view": artifact(dv.DataView, view)}, {}
        ),
        lambda: run(
            statistics,
            given,
            {"statistics": artifact(standard_artifacts.ExampleStatistics, output)},
        ),
        lambda: run(transform, given, {}),
        lambda: run(evaluator, given, {}),
        infer,
    ]
    for step in steps:
        with pytest.raises(DecoderError, match=r"In span 1: count \(field 2\) is sint32 in the sp"):
            step()


def test_a_stored_definition_opens():
    definition = definition_in(str(STORED / "definition-v1"))
    assert definition.types.root == "shop.M"
    assert [(f.name, f.kind) for f in definition.types.inside(())] == [
        ("price", "float"),
        ("count", "int32"),
        ("coupon", "string"),
    ]
    assert (definition.survey.records, definition.survey.written) == (20, {(1,), (2,)})
    assert definition.survey.unknown == {Unknown((8,), ""): 20}
    assert definition.written_before == {(1,), (3,)} and not definition.is_trusted
    assert definition.starts["2026-03-02/part-0"][0] == 20


def test_a_definition_that_is_damaged_or_of_a_later_release_is_named(tmp_path):
    stored = json.loads((STORED / "definition-v1/definition.json").read_text())
    for change, words in ({"format_version": 2}, "Upgrade"), ({"written": 1}, "is damaged"):
        (tmp_path / "definition.json").write_text(json.dumps(stored | change))
        with pytest.raises(DecoderError, match=rf"definition\.json .*{words}"):
            definition_in(str(tmp_path))
