"""These tests need the real torch_npu: run them with `tox -e stand-in`. It is only ever imported in child processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def cann(tmp_path_factory):
    build = tmp_path_factory.mktemp("build")
    subprocess.run(["cmake", "-S", Path(__file__).parents[1], "-B", build, "-G", "Ninja"], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    return build / "cann"


@pytest.fixture
def python(cann, tmp_path):
    """Runs Python on the stand-in. The result also has the `checks` that were written, by implementation."""

    def run(*arguments, **variables):
        paths = {"ASCEND_HOME_PATH": cann, "ASCEND_OPP_PATH": cann / "opp", "LD_LIBRARY_PATH": cann / "lib64"}
        chosen = paths | {"STAND_IN_FOLDER": tmp_path} | variables
        inherited = {name: value for name, value in os.environ.items() if "TASK_QUEUE" not in name}
        environment = inherited | {name: str(value) for name, value in chosen.items()}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        print(done.stdout, done.stderr)
        results = tmp_path / "conformance-report/results.json"
        checks = json.loads(results.read_text())["checks"] if results.exists() else []
        done.checks = {check["implementation"].replace("ascend_kernels.npu:", ""): check for check in checks}
        return done

    return run
