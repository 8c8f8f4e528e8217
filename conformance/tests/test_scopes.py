"""The implementation and the reference each keep their own helper modules and global settings."""

import shutil
from pathlib import Path

import pytest

MEDDLING = Path(__file__).with_name("implementations") / "meddling.py"
DECLARE = """
from ascend_conformance import operator

@operator(inputs={"x": "N"}, sizes="N=1..8", dtypes=["float32"])
"""
# The file of the helper, and the function that uses it.
IMPORTS = {
    "module": ("config.py", "import config\n{}def scale(x):\n    return x * config.GAIN"),
    "package": ("util/gain.py", "from util.gain import GAIN\n{}def scale(x):\n    return x * GAIN"),
    "namespace": ("parts/gain.py", "import parts.gain\n{}def scale(x):\n    return x * parts.gain.GAIN"),
    "in the call": ("config.py", "{}def scale(x):\n    import config\n    return x * config.GAIN"),
    "added path": (
        "lib/config.py",
        "import sys\nsys.path.insert(0, __file__[:-5] + 'lib')\nimport config\n"
        "{}def scale(x):\n    return x * config.GAIN",
    ),
}


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    return write_file


@pytest.fixture
def outcome(check, tmp_path):
    """Gives "pass", or the kind of the first finding, or else the reason."""

    def run(operator, implementation):
        names = [f"{tmp_path}/{name}" for name in (operator, implementation)]
        result = check(*names, ["strides=contiguous"], cases=3, exit_first=True)
        return result.findings[0].kind if result.findings else result.reason or result.verdict

    return run


@pytest.mark.parametrize("way", IMPORTS)
def test_each_side_gets_the_helpers_of_its_own_folder(write, outcome, way):
    helper, source = IMPORTS[way]
    for folder, gain, decorator in [("reference", 2, DECLARE), ("right", 2, ""), ("wrong", 3, "")]:
        write(f"{folder}/op.py", source.format(decorator))
        write(f"{folder}/{helper}", f"GAIN = {gain}")
        write(f"{folder}/util/__init__.py", "")
    assert outcome("reference/op.py:scale", "right/op.py:scale") == "pass"
    assert outcome("reference/op.py:scale", "wrong/op.py:scale") == "wrong-value"


def test_a_reference_that_the_implementation_imports_keeps_its_own_helpers(write, outcome):
    write("op.py", IMPORTS["module"][1].format(DECLARE))
    write("config.py", "GAIN = 2")
    write("kernel/config.py", "GAIN = 3")
    write("kernel/impl.py", "import op, config\ndef scale(x):\n    return x * config.GAIN")
    assert outcome("op.py:scale", "kernel/impl.py:scale") == "wrong-value"


@pytest.mark.parametrize("implementation", ["op.py", "beside.py", "below/impl.py"])
def test_a_file_that_both_sides_use_runs_once(write, outcome, implementation):
    write("once.py", "import sys\nassert not hasattr(sys, 'has_run')\nsys.has_run = True")
    write(implementation, "import once\ndef scale(x):\n    return x + x")
    write("op.py", f"import once\n{DECLARE}def scale(x):\n    return x * 2")
    assert outcome("op.py:scale", f"{implementation}:scale") == "pass"


def test_settings_made_in_a_call_last_for_the_implementation_alone(outcome, tmp_path):
    shutil.copy(MEDDLING, tmp_path)
    assert outcome("meddling.py:watchful_reference", "meddling.py:changing_in_its_first_call") == "pass"


@pytest.mark.parametrize("reference", ["meddling.py", "changed.py"])
def test_so_do_settings_made_at_import_even_by_a_file_that_holds_both(write, outcome, tmp_path, reference):
    shutil.copy(MEDDLING, tmp_path)
    write("changed.py", f"{MEDDLING.read_text()}\nchange_everything()")
    assert outcome(f"{reference}:watchful_reference", "changed.py:changing_in_its_first_call") == "pass"


def test_the_references_settings_last_for_the_reference_alone(write, outcome, tmp_path):
    shutil.copy(MEDDLING, tmp_path)
    lines = [
        "from meddling import CHANGES, declare",
        "mine = [CHANGES[name] for name in ('dtype', 'grad', 'numpy', 'folder', 'function mode', 'function')]",
        "[change() for change, _ in mine]",
        "@declare",
        "def twice(x):",
        "    assert all(is_changed() for _, is_changed in mine)",
        "    return x * 2",
    ]
    write("op.py", "\n".join(lines))
    assert outcome("op.py:twice", "meddling.py:watchful") == "pass"


def test_a_built_in_operator_is_built_and_judged_without_the_implementations_settings(check, write, tmp_path):
    lines = [
        "import torch",
        "torch.set_default_device('meta')",
        "torch.set_default_dtype(torch.bfloat16)",
        "torch.Tensor.exp = torch.Tensor.sin",
        "right = lambda x: x.double().softmax(-1).nan_to_num(0).to(x.dtype)",
        "wrong = lambda x: right(x) * 1.5",
    ]
    write("mine.py", "\n".join(lines))
    for name, verdict in [("right", "pass"), ("wrong", "fail")]:
        result = check("softmax_lse", f"{tmp_path}/mine.py:{name}", ["N=1..9 M=1..3"], cases=3, exit_first=True)
        assert result.verdict == verdict, result.reason
