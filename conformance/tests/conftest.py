import json
import linecache
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from ascend_conformance._cli import main
from ascend_conformance._engine.check import run_check
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._operators import operator_name
from ascend_conformance._sandbox.processes import ForkServer

IMPLEMENTATIONS = Path(__file__).with_name("implementations")
COMMAND = [sys.executable, "-m", "ascend_conformance"]


@pytest.fixture(scope="session")
def check(_private_cache):
    """Runs a check as the command does, less its start-up. A file is looked for in implementations/."""
    with ForkServer() as server:

        def run(operator, implementation, only=(), **settings):
            text = str(IMPLEMENTATIONS / implementation) if ".py:" in str(implementation) else implementation
            own = {name: settings.pop(name) for name in ("case", "known", "kept", "seconds") if name in settings}
            job = Job(operator, text, list(only), **own)
            if ":" in operator:
                job = replace(job, operator=operator_name(operator), declaration=str(IMPLEMENTATIONS / operator))
            return run_check(job, Settings(**{"cases": 60, "compiles_every_layout": False} | settings), server).check

        yield run


@pytest.fixture
def source_at():
    def read(location):
        file, _, line = location.rpartition(":")
        return linecache.getline(file, int(line))

    return read


@pytest.fixture
def command(tmp_path):
    """Runs the command in an empty folder. The result also has the `checks` that were written."""

    def run(*arguments, typed=""):
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)], cwd=tmp_path, input=typed, capture_output=True, text=True
        )
        results = tmp_path / "conformance-report/results.json"
        done.checks = json.loads(results.read_text())["checks"] if results.exists() else None
        return done

    return run


def _heed_ctrl_c():
    """A shell's background job, which these tests may be, hands on a SIGINT that is ignored. It may be blocked too."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT, signal.SIGTERM])


@pytest.fixture
def start(tmp_path):
    """Starts the command in an empty folder, and ends it after the test."""
    started = []

    def run(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "preexec_fn": _heed_ctrl_c}
        started.append(subprocess.Popen([*COMMAND, *map(str, arguments)], cwd=tmp_path, text=True, **pipes))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def wait_for():
    def wait(condition):
        for _ in range(1200):
            if found := condition():
                return found
            time.sleep(0.1)
        pytest.fail("it never happened")

    return wait


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    """Runs the command in this process, which is quick. Only for commands that end before any check starts."""
    monkeypatch.chdir(tmp_path)
    # The signals of this process stay pytest's.
    monkeypatch.setattr("ascend_conformance._cli.watch_signals", lambda: None)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def daily(tmp_path):
    """Copies implementations/daily.py into the command's folder."""
    return Path(shutil.copy(IMPLEMENTATIONS / "daily.py", tmp_path))
