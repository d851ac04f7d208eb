import pickle
import subprocess
import sys
from pathlib import Path

import apache_beam as beam
import pytest

from clusters import import_records, join_records
from statistics_runs import differences, source_of
from tfrecords import example, write_records
from tfx_dataview import StatisticsOptions, load_statistics
from tfx_dataview.beam.compute_profile import ComputeProfile
from tfx_dataview.files.filesystem import write_atomically
from tfx_dataview.readers.opening import open_source
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.engine import compute_statistics

CLUSTERS = Path(__file__).parents[1] / "support" / "clusters.py"
OPTIONS = StatisticsOptions(slice_by=["kind"], weight_feature="id", sample_rate=0.9, workers=1)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A plain file of four megabytes, two gzip files, and one without records."""
    folder = tmp_path_factory.mktemp("data")
    rows = [example({"id": n, "kind": "abc"[n % 3], "pad": "p" * 800}) for n in range(6000)]
    write_records(folder / "a", rows[:5000])
    write_records(folder / "b", rows[5000:5500], "gzip")
    write_records(folder / "c", [*rows[5500:], example({"id": 1, "rare": 0.5})], "gzip")
    write_records(folder / "d", [], "gzip")
    return folder


def in_beam(source, options, output):
    with beam.Pipeline(argv=["--runner=FnApiRunner"]) as pipeline:
        statistics = pipeline | ComputeProfile(source, options, shard_bytes=1 << 20)
        statistics | beam.Map(
            lambda s: write_atomically(output, s.statistics().SerializeToString())
        )
    return load_statistics(output)


@pytest.mark.parametrize(
    "options", [StatisticsOptions(), OPTIONS, StatisticsOptions(max_records=5100)], ids=range(3)
)
def test_beam_gives_what_one_local_pass_gives(data, tmp_path, options):
    found = in_beam(source_of(data), options, tmp_path / "out")
    assert differences(found, compute_statistics(source_of(data), options)) == []


def test_no_records_give_one_empty_data_set(data, tmp_path):
    (dataset,) = in_beam(source_of(data / "d"), StatisticsOptions(), tmp_path / "out").datasets
    assert dataset.num_examples == 0


def test_a_large_file_is_split_and_what_is_shipped_is_small(data):
    job = ComputeProfile(source_of(data), StatisticsOptions(), shard_bytes=1 << 20)._job
    tasks = list(job.split([str(data / "a")]))
    assert len(tasks) == 4
    assert all(len(pickle.dumps(job.accumulate(task))) < 50_000 for task in tasks)


class FailsOnce(ArrowDecoder):
    """A decoder whose worker is lost, once, in the middle of a file."""

    def __init__(self, decoder, folder):
        self.decoder, self.folder = decoder, folder

    def __call__(self, raw):
        with open(self.folder / "decoded", "a") as log:
            print(len(raw), file=log)
        if raw.indices[0] > 100 and not (self.folder / "failed").exists():
            (self.folder / "failed").touch()
            raise ConnectionError("the worker is lost")
        return self.decoder(raw)


def test_a_retried_bundle_counts_nothing_twice(data, tmp_path):
    """The runner repeats each bundle, as Dataflow may, and keeps the output of the last try."""
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    source = source_of(data)
    watched = Source(source.paths, FailsOnce(source.decoder, tmp_path))
    (tmp_path / "failed").touch()
    with beam.Pipeline(FnApiRunner(bundle_repeat=1)) as pipeline:
        statistics = pipeline | ComputeProfile(watched, OPTIONS, shard_bytes=1 << 20)
        statistics | beam.Map(
            lambda s: write_atomically(tmp_path / "out", s.statistics().SerializeToString())
        )
    found = load_statistics(tmp_path / "out")
    decoded = sum(map(int, (tmp_path / "decoded").read_text().split()))
    assert decoded == 2 * found.datasets[0].num_examples
    assert differences(found, compute_statistics(source, OPTIONS)) == []


def test_a_task_that_failed_midway_leaves_nothing_behind(data, tmp_path):
    source = source_of(data / "a")
    job = ComputeProfile(Source(source.paths, FailsOnce(source.decoder, tmp_path)), OPTIONS)._job
    (task,) = job.split(list(source.paths))
    with pytest.raises(ConnectionError):
        job.accumulate(task)
    assert len((tmp_path / "decoded").read_text().split()) > 1
    _, total = job.accumulate(task)
    assert differences(job.describe(total).statistics(), compute_statistics(source, OPTIONS)) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "cluster",
    [
        pytest.param("beam", marks=pytest.mark.one_line("1.16")),
        pytest.param("dask", marks=pytest.mark.one_line("1.21")),
    ],
)
def test_two_worker_processes(data, tmp_path, cluster):
    # Beam's servers listen on every interface, so they get a network that has only loopback.
    isolated = ["unshare", "--user", "--map-root-user", "--net"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no network namespace")
    if cluster == "dask":
        pytest.importorskip("distributed")
    (tmp_path / "options.json").write_text(OPTIONS.to_json())
    done = subprocess.run(
        [*isolated, sys.executable, CLUSTERS, cluster, data, tmp_path],
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    workers = {path.suffix for path in tmp_path.glob("worker.*")}
    assert len(workers) == 2 and f".{done.stdout.split()[-1]}" not in workers
    for split, files in (("all", data), ("b", data / "b")):
        expected = compute_statistics(source_of(files), OPTIONS)
        assert differences(load_statistics(tmp_path / split), expected) == []

    def written(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.glob("**/*.*")}

    import_records(["--runner=FnApiRunner"], data, tmp_path / "here")
    assert written(tmp_path / "imported/examples") == written(tmp_path / "here/examples")
    assert len(list(tmp_path.glob("imported/worker.*"))) == 2
    imported = open_source(tmp_path / "imported/examples/Split-*")
    assert sum(map(len, imported.raw_batches())) == 5990

    join_records(["--runner=FnApiRunner"], tmp_path / "joined here")
    assert written(tmp_path / "joined/examples") == written(tmp_path / "joined here/examples")
    assert len(written(tmp_path / "joined/examples")) == 6  # Four files, counts and a definition.
