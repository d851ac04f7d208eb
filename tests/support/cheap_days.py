"""A daily pipeline whose window, served model and Pusher are real, and whose other work is cheap.

A day's one record is a word. A model's files name the records that it was trained on.
"""

import datetime
import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

from tfx import v1 as tfx
from tfx.dsl.compiler import compiler
from tfx.dsl.components.base import base_executor, executor_spec
from tfx.orchestration import metadata
from tfx.orchestration.local import runner_utils
from tfx.orchestration.portable import launcher, runtime_parameter_utils

import tfx_dataview as dv
from pipelines import Workspace
from serving_folders import march, write_model
from tfrecords import write_records
from tfx_dataview.errors import ValidationError
from tfx_dataview.stock.execution import span_of

# `dies` is the name of an executor whose next try fails.
SETTINGS = SimpleNamespace(dies=None, is_deterministic=True, is_blessed=True, has_findings=True)


def word_of(examples):
    (record,) = Path(examples.uri).glob("*.word")
    return record.stem


class Cheap(base_executor.BaseExecutor):
    def Do(self, inputs, outputs, properties):
        if SETTINGS.dies == type(self).__name__:
            SETTINGS.dies = None
            raise RuntimeError("evicted")
        for artifacts in outputs.values():
            os.makedirs(artifacts[0].uri, exist_ok=True)
        self.work(inputs, SimpleNamespace(**{k: v[0] for k, v in outputs.items()}), properties)

    def work(self, inputs, outputs, properties):
        pass


class Take(Cheap):
    def work(self, inputs, outputs, properties):
        (split,) = json.loads(properties["input_config"])["splits"]
        (file,) = Path(properties["input_base"]).glob(split["pattern"])
        Path(outputs.examples.uri, f"{file.name}.word").touch()
        shutil.copytree(file.parent, Path(outputs.examples.uri, "Split-train"))
        outputs.examples.split_names = '["train"]'


class Bind(Cheap):
    def work(self, inputs, outputs, properties):
        (given,), bound = inputs["input_examples"], outputs.output_examples
        bound.uri, bound.span, bound.split_names = given.uri, span_of(given), given.split_names


class Check(Cheap):
    def work(self, inputs, outputs, properties):
        word = word_of(*inputs["examples"])
        if "bad" in word and properties["on_failure"] == "fail":
            raise ValidationError(word)
        outputs.checked_statistics.set_int_custom_property(
            "dataview_passed", int("bad" not in word)
        )
        findings = [
            {"kind": "shift", "fails": fails, "feature": "x", "split": None, "text": word}
            for fails in (False, True)
            if SETTINGS.has_findings
        ]
        Path(outputs.anomalies.uri, "findings.json").write_text(json.dumps({"findings": findings}))


class Train(Cheap):
    def work(self, inputs, outputs, properties):
        words = [word_of(each) for each in sorted(inputs["examples"], key=span_of)]
        seed = "" if SETTINGS.is_deterministic else os.urandom(4).hex()
        write_model(Path(outputs.model.uri, "Format-Serving"), json.dumps([words, seed]))


class Evaluate(Cheap):
    def work(self, inputs, outputs, properties):
        outputs.blessing.set_int_custom_property("blessed", int(SETTINGS.is_blessed))
        names = [
            Path(model.uri, "Format-Serving/saved_model.pb").read_text()
            for key in ("model", "baseline_model")
            for model in inputs.get(key) or []
        ]
        outputs.blessing.set_string_custom_property("compared", json.dumps(names))


def cheap(node, executor):
    node.executor_spec = executor_spec.ExecutorClassSpec(executor)
    return node


def take_in(data, day=None):
    split = {"name": "train", "pattern": "{YYYY}-{MM}-{DD}/*"}
    return cheap(dv.DataViewExampleGen(data, tfx.proto.Input(splits=[split]), None, day), Take)


def daily(folder, day=None, window=dv.training_window, on_failure="fail", train=True, push=True):
    """Return the nodes, in an order in which they can run. The window covers three days."""
    records = take_in(folder / "days", day)
    view = cheap(dv.DataViewProvider(create_decoder_func="pipeline_modules.times_ten"), Cheap)
    binder = cheap(dv.DataViewBinder(records.outputs["examples"], view.outputs["data_view"]), Bind)
    examples = binder.outputs["output_examples"]
    statistics = cheap(tfx.components.StatisticsGen(examples), Cheap)
    gate = dv.DataViewValidator(
        statistics.outputs["statistics"], examples=examples, on_failure=on_failure
    )
    nodes = [records, view, binder, statistics, cheap(gate, Check)]
    if not train:
        return nodes
    if window:
        nodes.append(window(gate, 3))
        examples = nodes[-1].outputs["examples"]
    trainer = cheap(tfx.components.Trainer(examples=examples, run_fn="none"), Train)
    trainer.add_upstream_node(gate)
    served, model = dv.served_model(folder / "serving"), trainer.outputs["model"]
    evaluator = cheap(tfx.components.Evaluator(examples, model, served.outputs["model"]), Evaluate)
    if not push:
        return [*nodes, trainer, served, evaluator]
    serving = tfx.proto.PushDestination(filesystem={"base_directory": str(folder / "serving")})
    pusher = dv.DataViewPusher(model, evaluator.outputs["blessing"], push_destination=serving)
    return [*nodes, trainer, served, evaluator, pusher]


def deliver(folder, day, word):
    """Replace the files of a day in March. TFX tells deliveries apart by their size."""
    shutil.rmtree(path := folder / f"days/2026-03-{day:02}", ignore_errors=True)
    write_records(path / word, [word.encode()] * (2 + len(list(folder.glob("deliveries/*")))))
    (folder / "deliveries" / word).mkdir(parents=True)


class Local:
    """Runs one task of one run, as LocalDagRunner does, so that runs can take turns."""

    def __init__(self, folder, cache, **options):
        day = tfx.dsl.experimental.RuntimeParameter("day", str)
        nodes, self.workspace = daily(folder, day, **options), Workspace(folder)
        self.tasks = [node.id for node in nodes]
        self._compiled = compiler.Compiler().compile(self.workspace.pipeline(nodes, cache))

    def run(self, task, run_id, day):
        ir = type(self._compiled).FromString(self._compiled.SerializeToString())
        only = {"startSpanNumber": march(day), "endSpanNumber": march(day)}
        values = {"pipeline-run-id": run_id, "day": json.dumps({"staticRange": only})}
        runtime_parameter_utils.substitute_runtime_parameter(ir, values)
        config = runner_utils.extract_local_deployment_config(ir)
        (node,) = (n.pipeline_node for n in ir.nodes if n.pipeline_node.node_info.id == task)
        launcher.Launcher(
            node,
            metadata.Metadata(self.workspace.metadata),
            ir.pipeline_info,
            ir.runtime_spec,
            runner_utils.extract_executor_spec(config, task),
            runner_utils.extract_custom_driver_spec(config, task),
        ).launch()


class Airflow:
    """Runs one task of one run, as a worker does."""

    def __init__(self, folder, cache, **options):
        day = tfx.dsl.experimental.RuntimeParameter("day", str)
        nodes, self.workspace = daily(folder, day, **options), Workspace(folder)
        self.tasks = [node.id for node in nodes]
        pipeline = self.workspace.pipeline(nodes, cache)
        self._dag = dv.airflow_dag(
            pipeline, schedule=None, start_date=datetime.datetime(2026, 1, 1)
        )

    def run(self, task, run_id, day):
        task = self._dag.get_task(task)
        run = SimpleNamespace(run_id=run_id, conf={"day": f"2026-03-{day:02}"})
        task.python_callable(**task.op_kwargs, dag_run=run)
