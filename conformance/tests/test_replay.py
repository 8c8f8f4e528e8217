import os
import shlex
import subprocess
import sys

import pytest
import torch

from ascend_conformance._engine.script import write_script
from ascend_conformance._generation.space import Space
from ascend_conformance._model.plan import Settings
from ascend_conformance._operators import OPERATORS
from ascend_conformance._running.packing import pack
from ascend_reports import Check, Finding

# As on the machine of someone who reads the bug report.
WITHOUT_THE_SUITE = """
import runpy, sys
sys.modules.update(dict.fromkeys(["ascend_conformance", "ascend_references", "ascend_sim", "hypothesis"]))
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_a_finding_is_replayed_debugged_and_shown_by_its_script(command, daily, tmp_path):
    given = "--impl", "daily.py:past_a_tile", "--impl", "daily.py:raising"
    wrong, raising = (
        check["findings"][0] for check in command("run", "softmax_lse", *given, "-j1", "--cases", 9).checks
    )
    done = command(*shlex.split(raising["replay"])[1:], "--pdb", typed="p width * 100\n")
    assert done.returncode == 1, done.stderr
    assert "1700" in done.stdout
    done = command(*shlex.split(wrong["replay"])[1:], "--pdb", typed="p expected['out'].shape, returned[0, -1]\n")
    assert done.returncode == 1, done.stderr
    assert "(torch.Size([1, 129]), tensor(nan, device='npu:0'))" in done.stdout
    line = [sys.executable, "-c", WITHOUT_THE_SUITE, tmp_path / wrong["script"]]
    done = subprocess.run(line, cwd=tmp_path.parent, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "out[0, 128] is nan" in done.stderr


@pytest.fixture
def script_for(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def write(name, axes, message="", **changes):
        operator = OPERATORS[name]
        packed = pack(operator, operator.options[:-1], Space.of(operator).closest_valid_case(operator.edges[0] | axes))
        check = Check(operator=name, implementation=f"ascend_references:{name}", target="sim", verdict="fail")
        script = write_script(check, Finding(kind="race", severity="error", message=message), Settings(), False, packed)
        (tmp_path / "script.safetensors").write_bytes(script.tensors)
        exec(script.source, scope := {"__file__": str(tmp_path / "script.py")})
        return scope

    return write


@pytest.mark.parametrize(
    ("name", "axes"),
    [
        ("attention", {"window": "given", "strides.v": "part_of_k", "mask": "rows", "strides.q": "expanded"}),
        ("attention", {"Skv": 40, "law": "split"}),
        ("gather", {"default": "nan", "values.indices": "some_negative", "values.table": "special"}),
        ("gather", {"R": 2**17, "C": 1024, "dtype": "int8", "strides.indices": "stepped"}),
        ("paged_attention", {"k_scale": "given", "values.unused": "nan"}),
        ("select_mask", {}),
        ("softmax_lse", {"N": 0}),
    ],
)
def test_a_script_is_quiet_on_a_correct_implementation(script_for, capsys, name, axes):
    script_for(name, axes)["main"]()
    assert "did not show" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("body", "message"),
    [("x.softmax(-1) * 1.01", "but should be"), ("x.softmax(-1)[1:]", "out is"), ("x.copy_(x.softmax(-1))", "written")],
)
def test_and_shows_each_kind_of_fault(script_for, tmp_path, body, message):
    (tmp_path / "mine.py").write_text(f"f = lambda x: {body}")
    with pytest.raises(AssertionError, match=message):
        script_for("softmax_lse", {})["main"]("cpu", f"{tmp_path}/mine.py:f")


def test_a_script_accepts_an_overflow_only_where_the_bound_reaches_it(script_for):
    compare = script_for("softmax_lse", {})["compare"]
    result = {"name": "out", "optional": False, "dtype": "torch.float16", "rule": "near"}
    infinity = torch.tensor([torch.inf], dtype=torch.float16)

    def stored(value):
        bounds = {f"1.expected.out.{level}": torch.tensor([64.0]) for level in ("tight", "loose")}
        return {"1.expected.out": torch.tensor([value], dtype=torch.float64), **bounds}

    compare(infinity, stored(65_500), 1, result)
    with pytest.raises(AssertionError, match="is inf"):
        compare(infinity, stored(65_000), 1, result)


def test_text_in_a_script_stays_text(script_for):
    hostile = '"""\'\n$CONSTANTS\\\x00\x1b\ud800 import os'
    assert script_for("softmax_lse", {}, hostile)["FINDING"].endswith(hostile)


def test_a_stored_case_never_says_what_to_import(invoke, tmp_path):
    (tmp_path / "trap.py").write_text("open('sprung', 'w')")
    (tmp_path / "case.json").write_text('{"format": 1, "operator": "trap.py:f", "axes": {}}')
    done = invoke("replay", "case.json", "--impl", "ascend_references:gather")
    assert done.exit_code == 2, done.stderr
    assert "--operator" in done.stderr
    assert not os.path.exists("sprung")


def test_a_script_gives_the_implementation_the_helpers_of_its_own_folder(script_for, tmp_path, capsys):
    for folder, gain in [("kernel", 1), ("elsewhere", 2)]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "script_helper.py").write_text(f"GAIN = {gain}")
    (tmp_path / "kernel/mine.py").write_text("f = lambda x: x.softmax(-1) * __import__('script_helper').GAIN")
    sys.path.insert(0, str(tmp_path / "elsewhere"))
    script_for("softmax_lse", {})["main"]("cpu", f"{tmp_path}/kernel/mine.py:f")
    assert "did not show" in capsys.readouterr().out
