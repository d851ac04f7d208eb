"""The pipeline, from raw records to a pushed model. It is the same on every orchestrator."""

from __future__ import annotations

from typing import Any

# Not `tfx.v1`, which spends seconds on importing Vertex AI's client.
from tfx.components import ImportExampleGen, Pusher, SchemaGen, Trainer
from tfx.dsl.components.common.importer import Importer
from tfx.proto.example_gen_pb2 import FORMAT_PROTO
from tfx.proto.pusher_pb2 import PushDestination
from tfx.proto.trainer_pb2 import TrainArgs
from tfx.types.standard_artifacts import ExampleStatistics

import tfx_dataview as dv


def create_components(
    *,
    data: str,
    decoder_module: str,
    transform_module: str,
    trainer_module: str,
    serving_dir: str,
    train_steps: int,
    input_config: Any = None,
    eval_config: Any = None,
    baseline: str | None = "history",
    example_gen: Any = ImportExampleGen,
) -> list[Any]:
    """Return the components, in the order of the data.

    Args:
        data: A folder of TFRecord files.
        decoder_module: The file with `create_decoder_func`.
        transform_module: The file with `preprocessing_fn`.
        trainer_module: The file with `run_fn`.
        serving_dir: Where Pusher puts the model.
        train_steps: How many batches to train on.
        input_config: Splits or spans within `data`. Without it, a third is held out.
        eval_config: Metrics and slices for Evaluator. Without it, there is no Evaluator.
        baseline: What new data is checked against: "history" for the earlier runs that passed,
            the folder of stored statistics, or None for nothing. Kubeflow has no "history".
        example_gen: The class that imports `data`. `dv.DataViewExampleGen` is faster, and takes
            more kinds of file.
    """
    records = example_gen(
        input_base=data,
        input_config=input_config,
        payload_format=FORMAT_PROTO,
    )
    provider = dv.DataViewProvider(decoder_module, examples=records.outputs["examples"])
    binder = dv.DataViewBinder(records.outputs["examples"], provider.outputs["data_view"])
    examples = binder.outputs["output_examples"]

    statistics = dv.DataViewStatisticsGen(examples)
    schema = SchemaGen(statistics.outputs["statistics"])
    components = [records, provider, binder, statistics, schema]

    past = None
    if baseline == "history":
        components.append(dv.validation_history())
        past = components[-1].outputs["baseline"]
    elif baseline is not None:
        components.append(Importer(baseline, ExampleStatistics).with_id("Baseline"))
        past = components[-1].outputs["result"]
    validator = dv.DataViewValidator(statistics.outputs["statistics"], past, examples=examples)

    transform = dv.DataViewTransform(
        examples,
        schema.outputs["schema"],
        module_file=transform_module,
        materialize=False,  # Trainer reads the raw records too, so no second copy is written.
        disable_statistics=True,
        disable_analyzer_cache=True,  # Nothing here reads one.
    )
    trainer = Trainer(
        examples=examples,
        transform_graph=transform.outputs["transform_graph"],
        module_file=trainer_module,
        train_args=TrainArgs(num_steps=train_steps),
    )
    model = trainer.outputs["model"]
    transform.add_upstream_node(validator)  # So bad data stops Transform, and with it Trainer.
    components += [validator, transform, trainer]

    blessing = None
    if eval_config is not None:
        evaluator = dv.DataViewEvaluator(examples, model, eval_config=eval_config)
        components.append(evaluator)
        blessing = evaluator.outputs["blessing"]

    filesystem = PushDestination.Filesystem(base_directory=serving_dir)
    destination = PushDestination(filesystem=filesystem)
    return [*components, Pusher(model, blessing, push_destination=destination)]
