from pathlib import Path

from google.protobuf import text_format
from tfx.types.standard_artifacts import Examples

import tfx_dataview as dv


def test_examples_that_the_first_release_bound_still_open(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1] / "stored")  # The sample's uris are relative.
    examples = Examples()
    text_format.Parse(Path("bound-v1/artifact.pbtxt").read_text(), examples.mlmd_artifact)
    assert examples.span == 3
    assert dv.read(examples, split="train").to_arrow()["word"].to_pylist() == ["a", "b", "c"]
