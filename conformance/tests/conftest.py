import json
import linecache
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from ascend_conformance._checking.check import run_check
from ascend_conformance._checking.processes import ForkServer
from ascend_conformance._plan import Job, Settings

IMPLEMENTATIONS = Path(__file__).with_name("implementations")


@pytest.fixture(scope="session")
def check(_private_cache):
    """Runs a check as the command does, less its start-up. A file is looked for in implementations/."""
    with ForkServer() as server:

        def run(operator, implementation, only=(), known=(), kept=(), seconds=None, **settings):
            text = str(IMPLEMENTATIONS / implementation) if ".py:" in str(implementation) else implementation
            job = Job(operator, text, list(only), known=list(known), kept=list(kept), seconds=seconds)
            if ":" in operator:
                job = replace(job, operator=operator.rpartition(":")[2], declaration=str(IMPLEMENTATIONS / operator))
            return run_check(job, Settings(**{"cases": 60} | settings), server).check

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
