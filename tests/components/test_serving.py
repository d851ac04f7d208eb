"""What DataViewPusher finds by itself in a pipeline."""

import re
import runpy
import shutil
import textwrap
from pathlib import Path

import pytest
from tfx import v1 as tfx

import tfx_dataview as dv
from cheap_days import daily
from projects import STORED

TO = tfx.proto.PushDestination(filesystem={"base_directory": "serving"})
TYPES = tfx.types.standard_artifacts


def sources(node):
    return {key: channel.producer_component_id for key, channel in node.inputs.items()}


def test_it_finds_the_window_the_evaluation_and_the_gate(tmp_path):
    assert sources(daily(tmp_path)[-1]) == {
        "model": "Trainer",
        "model_blessing": "Evaluator",
        "examples": "TrainingWindow",
        "evaluation": "Evaluator",
        "anomalies": "DataViewValidator",
    }


def test_it_looks_behind_transform_and_infra_validator():
    examples = dv.DataViewExampleGen("logs").outputs["examples"]
    schema = tfx.dsl.Importer("schema", TYPES.Schema).outputs["result"]
    transform = dv.DataViewTransform(examples, schema, preprocessing_fn="none")
    trainer = tfx.components.Trainer(
        examples=transform.outputs["transformed_examples"], run_fn="none"
    )
    infra = tfx.components.InfraValidator(trainer.outputs["model"], tfx.proto.ServingSpec())
    pusher = dv.DataViewPusher(infra_blessing=infra.outputs["blessing"], push_destination=TO)
    assert sources(pusher) == {"infra_blessing": "InfraValidator", "examples": "DataViewExampleGen"}


def test_an_imported_model_can_be_given_its_examples():
    model = tfx.dsl.Importer("model", TYPES.Model).outputs["result"]
    assert list(dv.DataViewPusher(model, push_destination=TO).inputs) == ["model"]
    examples = dv.DataViewExampleGen("logs").outputs["examples"]
    pusher = dv.DataViewPusher(model, push_destination=TO, examples=examples)
    assert pusher.inputs["examples"] is examples


def test_what_cannot_work_is_refused():
    model = tfx.dsl.Importer("model", TYPES.Model).outputs["result"]
    with pytest.raises(dv.DataViewError, match="Give push_destination"):
        dv.DataViewPusher(model)
    with pytest.raises(dv.DataViewError, match="TFX's Pusher"):
        dv.DataViewPusher(model, custom_executor_spec=tfx.components.Pusher.EXECUTOR_SPEC)
    examples = dv.DataViewExampleGen("logs").outputs["examples"]
    with pytest.raises(dv.DataViewError, match="needs an eval_config"):
        dv.DataViewEvaluator(examples, model, judge_prediction="p")


def test_the_manuals_lines_fit_an_earlier_project(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/daily.md").read_text()
    (lines,) = (block for block in manual.split("```") if "judging = " in block)
    script = shutil.copytree(STORED / "project-20ffee8", tmp_path / "orders") / "pipeline.py"
    before, _, rest = script.read_text().partition("    last = None\n")
    after = rest.partition("push_destination=destination))\n")[2]
    (history,) = re.findall(r"`(history=.*?)`", manual)
    before = before.replace("past, examples=examples,", f"past, examples=examples, {history},")
    script.write_text(before + textwrap.indent(lines.removeprefix("py\n"), "    ") + after)

    pipeline = runpy.run_path(str(script))["create_pipeline"](str(tmp_path))

    nodes = {node.id: node for node in pipeline.components}
    assert nodes["DataViewValidator"].exec_properties["history"] == str(tmp_path / "history")
    assert sources(nodes["DataViewEvaluator"])["baseline_model"] == "ServedModel"
    assert nodes["DataViewEvaluator"].exec_properties["judge_prediction"] == "prediction"
    assert {"TrainingWindow", "DataViewValidator"} < set(sources(nodes["DataViewPusher"]).values())
