"""Pushes and rollbacks that are killed at each step, or that run at once."""

import itertools
import os
import random
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import buckets
from serving_folders import FILES, loaded, march, numbered, push
from tfx_dataview.errors import FileError
from tfx_dataview.files.filesystem import list_files
from tfx_dataview.serving import locking
from tfx_dataview.serving.changes import roll_back, tidy
from tfx_dataview.serving.folder import ServingFolder


class Disk:
    def __init__(self, top):
        self.folder, self._saved = top / "serving", top / "saved"

    def save(self):
        shutil.copytree(self.folder, self._saved)

    def is_killed(self, step, change):
        """Go back to what was saved, and end a process just before its `step`th change."""
        shutil.rmtree(self.folder)
        shutil.copytree(self._saved, self.folder)
        if child := os.fork():
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            assert status in (0, 9)
            return bool(status)
        steps = itertools.count()

        def count(event, arguments):
            is_change = event in ("os.rename", "os.remove") and os.path.exists(arguments[0])
            if is_change and str(self.folder) in str(arguments[0]) and next(steps) == step:
                os._exit(9)

        try:
            sys.addaudithook(count)
            change()
            os._exit(0)
        finally:
            os._exit(1)


class Bucket:
    def __init__(self, store):
        self._store, self.folder = store, f"{store.url}/serving"

    def save(self):
        self._saved = dict(self._store.objects)

    def is_killed(self, step, change):
        """From its `step`th change on, nothing of the task's reaches the store."""
        store, answer, steps = self._store, self._store.answer, []
        store.objects.clear()
        for key, data in self._saved.items():
            store.put(key, data)

        def answer_until_then(method, target, headers, body):
            if method != "GET" and b"claim-" not in target.encode() + body:
                steps.append(target)
                if len(steps) > step:
                    return 403, {}, b""
            return answer(method, target, headers, body)

        store.answer = answer_until_then
        try:
            change()
        except FileError:
            return True
        finally:
            del store.answer
        return False


@pytest.fixture(params=["disk", pytest.param("bucket", marks=pytest.mark.slow)])
def place(request, tmp_path):
    if request.param == "disk":
        yield Disk(tmp_path)
        return
    with buckets.serving("gs") as store:
        yield Bucket(store)


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(locking, "LEASE_SECONDS", 3.0)


def assert_all_whole(folder):
    for version in numbered(folder):
        assert set(FILES) < set(list_files(version.path))


def test_a_push_that_is_killed(place):
    push(place.folder, "old", march(8))
    place.save()
    seen = set()
    for step in itertools.count():
        if not place.is_killed(step, lambda: push(place.folder, "new", march(9))):
            break
        seen.add(loaded(place.folder))
        if isinstance(place, Bucket) and step % 2:
            tidy(place.folder)  # As after a model that was not blessed.
        if isinstance(place, Disk) or step % 2:
            assert_all_whole(place.folder)

        push(place.folder, "new", march(9))
        assert loaded(place.folder) == "new"
        assert_all_whole(place.folder)
        versions = ServingFolder(place.folder).versions
        assert [(each.state, each.is_recorded) for each in versions] == [
            ("earlier", True),
            ("served", True),
        ]
    assert seen == {"old", "new"}


def test_a_rollback_that_is_killed_and_run_again_goes_back_one_step(place):
    for day in (7, 8, 9):
        push(place.folder, f"day {day}", march(day))
    place.save()
    for step in itertools.count():
        if not place.is_killed(step, lambda: roll_back(place.folder)):
            break
        assert loaded(place.folder) in ("day 8", "day 9")
        roll_back(place.folder)
        assert [each.state for each in ServingFolder(place.folder).versions] == [
            *("earlier", "served", "rolled back")
        ]
        assert list_files(ServingFolder(place.folder).versions[-1].kept)[1:] == FILES
    assert step and loaded(place.folder) == "day 8"


def test_of_pushes_at_once_the_newest_data_wins(place, short_lease):
    days = random.Random(0).sample([3, 4, 5, 6, 6, 2], 6)
    with ThreadPoolExecutor(len(days)) as pool:
        list(pool.map(lambda day: push(place.folder, f"day {day}", march(day)), days))
    spans = [version.manifest.span for version in ServingFolder(place.folder).versions]
    assert spans == sorted(set(spans)) and loaded(place.folder) == "day 6"
    assert_all_whole(place.folder)


@pytest.mark.slow
def test_a_dead_tasks_claim_runs_out_and_a_slow_tasks_does_not(short_lease):
    with buckets.serving("gs") as store, ThreadPoolExecutor() as pool:
        folder = f"{store.url}/serving"
        store.put("serving/.dataview/claim-dead", b"0")
        with locking.locked(f"{folder}/.dataview") as check:
            waiting = pool.submit(push, folder, "model", march(1))
            time.sleep(1.3 * locking.LEASE_SECONDS)
            check()
            assert not numbered(folder)
        assert waiting.result().number and loaded(folder) == "model"
        assert not [name for name in store.names() if "claim" in name]


@pytest.mark.slow
def test_a_task_that_lost_its_claim_pushes_nothing(short_lease):
    with buckets.serving("gs") as store:
        answer = store.answer

        def stalling(method, target, headers, body):
            if b"variables.data" in body:
                store.is_stalled = True
                time.sleep(1.1 * locking.LEASE_SECONDS)
            if b"claim-" in body and hasattr(store, "is_stalled"):
                return 403, {}, b""
            return answer(method, target, headers, body)

        store.answer = stalling
        with pytest.raises(FileError, match="could not be renewed"):
            push(f"{store.url}/serving", "model", march(1))
        assert store.names() == ["serving/.dataview/lock"]


@pytest.mark.slow
def test_on_s3():
    with buckets.serving("s3") as store:
        folder = f"{store.url}/serving"
        for day in (8, 9):
            push(folder, f"day {day}", march(day))
        roll_back(folder)
        assert "rolled back" in push(folder, "retrained", march(9))
        assert loaded(folder) == "day 8" and len(numbered(folder)) == 1


def test_a_file_that_is_copied_in_pieces_arrives_whole(place, monkeypatch):
    monkeypatch.setattr("tfx_dataview.files.filesystem._PIECE_BYTES", 4)
    push(place.folder, "more than three pieces", march(1))
    assert loaded(place.folder) == "more than three pieces"
