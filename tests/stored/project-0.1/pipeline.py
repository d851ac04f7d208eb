"""The pipeline, from raw records to a pushed model. Every runner uses this one definition."""

import glob
import os
from pathlib import Path
from typing import Any

from tfx import v1 as tfx

import tfx_dataview as dv

HERE = Path(__file__).resolve().parent
NAME = "project"
DATA = str(HERE / "sample-data")
# The files within DATA. Name a "train" and an "eval" split, or one of which a third is held out.
SPLITS = {
    "all": "[!._]*",
}
TRAIN_STEPS = 150
# Beam runs inside each task. For more data than one machine handles, name a cluster's runner.
BEAM_ARGS = ["--runner=FnApiRunner", "--sdk_container_image=unused"]


def create_pipeline(output: str, data: str = DATA, **options: Any) -> tfx.dsl.Pipeline:
    """Return a pipeline that writes below `output`. The options go to `tfx.dsl.Pipeline`."""
    splits = [tfx.proto.Input.Split(name=name, pattern=files) for name, files in SPLITS.items()]
    components = create_components(
        data=glob.escape(data),  # ImportExampleGen takes the folder's name for a pattern too.
        input_config=tfx.proto.Input(splits=splits),
        decoder_module=str(HERE / "modules" / "record_decoder.py"),
        transform_module=str(HERE / "modules" / "preprocessing.py"),
        trainer_module=str(HERE / "modules" / "training.py"),
        train_steps=TRAIN_STEPS,
        serving_dir=os.path.join(output, "serving"),
    )
    return tfx.dsl.Pipeline(
        pipeline_name=NAME,
        pipeline_root=os.path.join(output, "artifacts"),
        components=components,
        beam_pipeline_args=list(BEAM_ARGS),
        **options,
    )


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
    """
    records = tfx.components.ImportExampleGen(
        input_base=data,
        input_config=input_config,
        payload_format=tfx.proto.PayloadFormat.FORMAT_PROTO,
    )
    provider = dv.DataViewProvider(decoder_module, examples=records.outputs["examples"])
    binder = dv.DataViewBinder(records.outputs["examples"], provider.outputs["data_view"])
    examples = binder.outputs["output_examples"]

    statistics = dv.DataViewStatisticsGen(examples)
    schema = tfx.components.SchemaGen(statistics.outputs["statistics"])
    validator = tfx.components.ExampleValidator(
        statistics.outputs["statistics"], schema.outputs["schema"]
    )
    transform = dv.DataViewTransform(
        examples,
        schema.outputs["schema"],
        module_file=transform_module,
        materialize=False,  # Trainer reads the raw records too, so no second copy is written.
        disable_statistics=True,
    )
    trainer = tfx.components.Trainer(
        examples=examples,
        transform_graph=transform.outputs["transform_graph"],
        module_file=trainer_module,
        train_args=tfx.proto.TrainArgs(num_steps=train_steps),
    )
    model = trainer.outputs["model"]
    components = [records, provider, binder, statistics, schema, validator, transform, trainer]

    blessing = None
    if eval_config is not None:
        evaluator = dv.DataViewEvaluator(examples, model, eval_config=eval_config)
        components.append(evaluator)
        blessing = evaluator.outputs["blessing"]

    filesystem = tfx.proto.PushDestination.Filesystem(base_directory=serving_dir)
    destination = tfx.proto.PushDestination(filesystem=filesystem)
    return [*components, tfx.components.Pusher(model, blessing, push_destination=destination)]
