import zipfile

from apache_beam.options.pipeline_options import SetupOptions

from pipelines import BEAM_ARGS
from tfx_dataview.executors.transform import Executor


def test_beam_workers_are_sent_the_module_beside_the_users_own_packages(tmp_path, monkeypatch):
    wheel = tmp_path / "module.whl"
    zipfile.ZipFile(wheel, "w").close()
    sent = []

    def transform(self, *_):
        sent.extend(self._make_beam_pipeline().options.view_as(SetupOptions).extra_packages)

    monkeypatch.setattr(Executor, "_transform", transform)
    context = Executor.Context(beam_pipeline_args=[*BEAM_ARGS, "--extra_package=own.whl"])
    Executor(context).Do({}, {}, {"module_path": f"module@{wheel}"})
    assert sent == ["own.whl", str(wheel)]
