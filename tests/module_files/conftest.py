"""Runs the example modules in real pipelines, on a few days of flights."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

import tfx_dataview as dv
from tfx_dataview import module_files
from tfx_dataview.demo import flights


@dataclasses.dataclass
class Trained:
    workspace: object
    records: list  # The held-out ones, in the order of Trainer's files.
    in_training: np.ndarray  # What the model in Trainer's memory gave for their rows.
    pushed: object


@pytest.fixture(scope="session")
def few_flights():
    return flights.load_flights(every_nth_day=150)


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    import tensorflow as tf

    from pipelines import Workspace, records_in
    from tfx_dataview.demo.results import newest
    from tfx_dataview.templates.pipeline import create_components

    def run(records, modules, more=lambda components: [], **arguments):
        folder = tmp_path_factory.mktemp("pipeline")
        flights.write_records(folder / "records" / "part", records)
        decoder, transform, trainer = (str(Path(module_files.__file__).parent / m) for m in modules)
        components = create_components(
            data=str(folder / "records"),
            decoder_module=decoder,
            transform_module=transform,
            trainer_module=trainer,
            serving_dir=str(folder / "serving"),
            train_steps=20,
            **arguments,
        )
        seen, export = [], dv.serving_signatures

        def observed(served, fn_args, predict):
            seen.append(predictions_in_training(predict, fn_args))
            return export(served, fn_args, predict=predict)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(dv, "serving_signatures", observed)
            workspace = Workspace(folder).run(*components, *more({c.id: c for c in components}))
        uri = workspace.output("DataViewBinder", "output_examples").uri
        pushed = tf.saved_model.load(str(newest(folder / "serving")))
        return Trained(workspace, records_in(f"{uri}/Split-eval/*"), seen[0], pushed)

    return run


def predictions_in_training(predict, fn_args):
    import tensorflow_transform as tft
    from tfx_bsl.public import tfxio

    transform = tft.TFTransformOutput(fn_args.transform_graph_path).transform_features_layer()
    options = tfxio.TensorFlowDatasetOptions(batch_size=200, num_epochs=1, shuffle=False)
    batches = map(
        transform, fn_args.data_accessor.tf_dataset_factory(fn_args.eval_files, options, None)
    )
    return np.concatenate([predict(batch) for batch in batches])
