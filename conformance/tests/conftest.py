import json
import linecache
import subprocess
import sys
from pathlib import Path

import pytest

from ascend_conformance._checking.check import run_check
from ascend_conformance._checking.processes import ForkServer
from ascend_conformance._plan import Job, Settings

IMPLEMENTATIONS = Path(__file__).with_name("implementations")
_DEFAULTS = {"target": "sim", "soc": "Ascend910B4", "profile": "quick", "cases": 60, "seed": 0, "timeout": 10.0}


@pytest.fixture(scope="session")
def check(_private_cache):
    """Runs a check as the command does, less its start-up. A file is looked for in implementations/."""
    with ForkServer() as server:

        def run(operator, implementation, only=(), **settings):
            text = str(IMPLEMENTATIONS / implementation) if ".py:" in str(implementation) else implementation
            chosen = Settings(**_DEFAULTS | {"strict": False, "exit_first": False} | settings)
            return run_check(Job(operator, text, list(only)), chosen, server, lambda judged: None)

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

    def run(*arguments):
        line = [sys.executable, "-m", "ascend_conformance", *map(str, arguments)]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
        results = tmp_path / "conformance-report/results.json"
        done.checks = json.loads(results.read_text())["checks"] if results.exists() else None
        return done

    return run
