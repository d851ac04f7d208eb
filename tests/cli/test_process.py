"""What shows only in a process of its own: terminals, pipes, signals and imports."""

import contextlib
import functools
import os
import pty
import resource
import signal
import subprocess
import sys

import pytest

from file_cases import framed

COMMAND = [sys.executable, "-m", "tfx_dataview.cli"]
HEAVY = {"tensorflow", "apache_beam", "tfx", "pandas"}


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERM", "xterm")
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "data").write_bytes(framed(range(100)))


def run(*arguments, **keywords):
    keywords = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | keywords
    return subprocess.run([*COMMAND, *arguments], text=True, timeout=120, **keywords)


def imported(*arguments):
    result = run(*map(str, arguments), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0, result.stderr[-2000:]
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "argparse" in modules
    return modules


@pytest.mark.parametrize("command", ["", "head", "stats", "verify", "demo", "init"])
def test_help_imports_no_library(command):
    assert not imported(*command.split(), "--help") & (HEAVY | {"numpy", "pyarrow", "rich"})


@pytest.mark.parametrize("command", ["head", "stats --html report.html", "verify"])
def test_small_examples_need_nothing_heavy(command):
    assert not imported(*command.split(), "data") & HEAVY


def test_head_of_a_known_proto_needs_nothing_heavy(days):
    assert not imported("head", days.path, *days.options) & HEAVY


def test_tensorflow_starts_in_silence(days, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL")
    result = run("stats", days.path, *days.options)
    assert (result.returncode, result.stderr) == (0, "")


def test_usage(cli):
    assert cli().status == 2
    assert cli("--version").out.startswith("tfx-dataview 0.")
    result = cli("head", "data", "-n", "-1")
    assert result.status == 2 and "tfx-dataview head --help" in result.err


@contextlib.contextmanager
def on_a_terminal(*arguments):
    """Start the command with stderr on a terminal, and yield it with that terminal's other end."""
    ours, theirs = pty.openpty()
    # A shell's background job ignores Ctrl-C, and so would all that it starts.
    obeying = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    options = {"stdout": subprocess.PIPE, "stderr": theirs, "preexec_fn": obeying}
    with (
        open(ours, "rb", buffering=0) as screen,
        subprocess.Popen([*COMMAND, *arguments], **options) as process,
    ):
        os.close(theirs)
        try:
            yield process, screen
        finally:
            process.kill()


def read_screen(screen, until=None):
    shown = b""
    with contextlib.suppress(OSError):  # How a terminal says that the process has ended.
        while not (until and until in shown):
            shown += screen.read(4096)
    return shown.decode(errors="replace")


@pytest.mark.parametrize("command", ["stats", "verify"])
def test_progress_shows_on_a_terminal_and_not_in_a_pipe(command):
    piped = run(command, "data")
    assert piped.stderr == "" and "\x1b" not in piped.stdout
    with on_a_terminal(command, "data") as (process, screen):
        assert "100%" in read_screen(screen)
        assert process.stdout.read().decode() == piped.stdout


@pytest.mark.parametrize("command", ["stats --workers 2 --output out.pb", "verify"])
def test_ctrl_c_ends_cleanly(command, tmp_path):
    (tmp_path / "data").write_bytes(framed(range(1000)) * 200)
    os.mkdir("many")
    for number in range(2000):  # Far more work than is done before the signal arrives.
        os.link("data", f"many/{number}")
    with on_a_terminal(*command.split(), "many") as (process, screen):
        read_screen(screen, until=b"1%")
        process.send_signal(signal.SIGINT)
        rest = read_screen(screen)
        assert process.wait() == 128 + signal.SIGINT
        assert process.stdout.read() == b""
    assert "Traceback" not in rest and "\x1b[?25h" in rest  # The cursor is back.
    assert sorted(os.listdir()) == ["data", "many"]


@pytest.mark.parametrize("command", ["head -n all", "stats --output out.pb", "verify"])
def test_a_closed_pipe_ends_cleanly(command):
    reader, writer = os.pipe()
    os.close(reader)
    result = run(*command.split(), "data", stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (128 + signal.SIGPIPE, "")
    assert os.path.exists("out.pb") == ("out.pb" in command)


def test_a_write_that_fails_half_way_leaves_no_file():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    result = run("stats", "data", "--html", "report.html", preexec_fn=limit_file_size)
    assert result.returncode == 1
    assert result.stderr == "error: Cannot write report.html: File too large.\n"
    assert os.listdir() == ["data"]


def test_a_terminal_without_unicode():
    result = run("stats", "data", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert result.returncode == 0 and "###" in result.stdout and "\\" not in result.stdout
