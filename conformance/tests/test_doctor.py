import os
import subprocess
import sys

import pytest

from ascend_conformance._cli.doctor import conflicts, version_line


@pytest.mark.parametrize(
    ("versions", "sign", "said"),
    [
        ({"triton": "3.6.0", "triton-ascend": "3.2.0"}, None, ["pip uninstall -y triton triton-ascend"]),
        ({"torch": "2.7.1+cpu", "torch-npu": "2.7.1.post2"}, "CANN is here", []),
        ({"torch": "2.7.1", "torch-npu": "2.7.1"}, None, ["without CANN"]),
        ({"torch": "2.13.0", "torch-npu": "2.7.1"}, "CANN is here", ["needs torch 2.7"]),
        ({"torch": "2.13.0"}, "CANN is here", ["torch_npu is not installed"]),
    ],
)
def test_conflicts(versions, sign, said):
    problems = list(conflicts(versions, sign))
    assert [text in problem for text, problem in zip(said, problems, strict=True)] == [True] * len(said)


@pytest.mark.parametrize(
    ("name", "version", "ending"),
    [
        ("triton-ascend", "3.2.0", "(tested with 3.2.0)"),
        ("triton-ascend", "3.2.2", "(not tested; tested only with 3.2.0)"),
        ("torch", "2.13.0+cpu", "(tested with 2.11 and 2.13)"),
        ("triton", "3.60.0", "(not tested; tested only with 3.6)"),
        ("numpy", "2.4.6", "2.4.6"),
    ],
)
def test_it_names_the_tested_versions(name, version, ending):
    assert version_line(name, version).endswith(ending)


def test_it_works_when_torch_does_not(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('libhccl.so is missing')")
    command, environment = (
        [sys.executable, "-m", "ascend_conformance", "doctor"],
        os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr == ""
    assert "libhccl.so is missing" in done.stdout
