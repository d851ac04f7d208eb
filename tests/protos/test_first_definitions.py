"""Files that are taken in again keep the definition of their first run."""

import collections
import dataclasses

import pytest

import tfx_dataview as dv
from tfrecords import write_records
from tfx_dataview.files.finding import find_files
from tfx_dataview.protos.first_definitions import FirstDefinition
from tfx_dataview.protos.whole import WholeRecords
from tfx_dataview.records.source import Source
from versions import versions

BODIES = {
    "first": "int32 count = 1;",
    "zigzag": "sint32 count = 1;",
    "wider": "int32 count = 1; int32 boost = 8;",
    "both": "sint32 count = 1; int32 boost = 8;",
}
pytestmark = pytest.mark.filterwarnings("error::tfx_dataview.errors.DataViewWarning")


@pytest.fixture(scope="module")
def v():
    return collections.namedtuple("V", BODIES)(*versions(*BODIES.values()))


@pytest.fixture
def write(tmp_path):
    def write(version, span=1, name="a", count=30, **fields):
        records = [version.record(count=n + 1, **fields) for n in range(count)]
        write_records(tmp_path / f"logs/{span}/{name}", records)

    return write


@pytest.fixture
def take_in(tmp_path):
    """Do what ExampleGen does, and return the definition that the span gets."""

    def take_in(version, span=1, trust=False):
        first = FirstDefinition(f"{tmp_path}/kept", span, f"{tmp_path}/logs", [f"{span}/*"])
        source = Source(find_files(tmp_path / f"logs/{span}"))
        definition = first.definition(version.types, trust, [source])
        for survey, _ in source.map(WholeRecords(definition.types).survey):
            definition.survey.add(survey)
        first.keep(definition)
        return dataclasses.replace(definition, types=definition.types.descriptor_set)

    return take_in


def test_an_old_day_keeps_its_definition_until_the_user_overrules_it(v, write, take_in):
    write(v.first)
    assert take_in(v.first).types == v.first.types.descriptor_set
    write(v.first, name="0-late")
    write(v.first, count=40)
    for later, words in (v.zigzag, "int32 in the first run and sint32"), (v.wider, "is new"):
        with pytest.warns(dv.DataViewWarning, match=f"which the span keeps: .*{words}"):
            assert take_in(later).types == v.first.types.descriptor_set

    assert take_in(v.zigzag, trust=True).types == v.zigzag.types.descriptor_set
    again = take_in(v.zigzag)
    assert again.is_trusted and again.types == v.zigzag.types.descriptor_set


def test_files_that_were_written_anew_take_the_new_definition(v, write, take_in):
    write(v.first)
    take_in(v.first)
    write(v.zigzag)
    assert take_in(v.zigzag).types == v.zigzag.types.descriptor_set


def test_so_do_records_that_had_a_field_which_it_adds(v, write, take_in):
    write(v.wider, boost=2)
    assert take_in(v.first).survey.notes() == [
        "field 8 is in all records, and not in your definition"
    ]
    with pytest.warns(dv.DataViewWarning, match="which the span keeps"):
        assert take_in(v.both).types == v.first.types.descriptor_set
    assert take_in(v.wider).types == v.wider.types.descriptor_set


def test_a_span_knows_the_fields_of_earlier_spans_and_never_of_later_ones(v, write, take_in):
    for span in (9, 10, 11, 12):
        write(v.wider, span, boost=int(span == 10))
    found = {span: (8,) in take_in(v.wider, span).written_before for span in (10, 11, 12, 9)}
    assert found == {9: False, 10: False, 11: True, 12: True}
