import shlex
from xml.etree import ElementTree

import pytest

SOURCE = """
def right(mask, splits):
    return mask.unflatten(1, (splits, -1)).all(2).unflatten(0, (splits, -1)).all(1)

def wrong(mask, splits):
    return right(mask, splits).T
"""


def test_a_failing_run_its_reports_and_its_replay(command, tmp_path):
    path = tmp_path / "my $kernels/select.py"
    path.parent.mkdir()
    path.write_text(SOURCE, encoding="utf-8-sig", newline="\r\n")
    given = [f"my $kernels/select.py:{name}" for name in ("right", "wrong")]
    done = command("run", "Coarsen_Mask", "--impl", given[0], "--impl", given[1], "--cases", 20, "-j", 2)
    assert done.returncode == 1
    assert done.stdout.index("error wrong-value") < done.stdout.index("pass  coarsen_mask")
    assert done.stdout.endswith("Report: conformance-report/index.html\n")
    assert [(check["implementation"], check["verdict"]) for check in done.checks] == list(zip(given, ["pass", "fail"]))
    assert ElementTree.parse(tmp_path / "conformance-report/junit.xml").find("testsuite").get("failures") == "1"
    assert "[[known]]" in (tmp_path / "conformance-report/proposed-known.toml").read_text()
    replay = shlex.split(done.checks[1]["findings"][0]["replay"])[1:]
    assert command(*replay).returncode == 1
    assert command(*(word.replace(":wrong", ":right") for word in replay)).returncode == 0


def test_own_kernels_are_the_default(command):
    done = command("run", "coarsen_mask", "--cases", 5, "--strict")
    assert (done.returncode, done.checks[0]["implementation"]) == (0, "ascend_kernels:coarsen_mask")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run gathr", "did you mean gather?"),
        ("run gather --impl missing.py:f", "there is no file missing.py"),
        ("run --impl broken.py:f", "exactly one operator"),
        ("run gather --only N=3", "unknown axis 'N'"),
        ("run gather --out broken.py/report", "cannot write reports"),
        ("run gather --shard 3/3", "shard 3/3 is empty"),
        ("run gather --tx somewhere", "is not a gateway"),
        ("run broken.py:mine", "name one with --impl"),
        ("run gather --known absent.toml", "cannot read absent.toml"),
        ("replay broken.py", "not a readable case"),
        ("report broken.py", "not a readable results file"),
        ("diff absent.json broken.py", "not a readable results file"),
    ],
)
def test_bad_usage_gets_one_message_and_exit_code_2(invoke, tmp_path, arguments, message):
    (tmp_path / "broken.py").write_text("import absent")
    done = invoke(*arguments.split())
    assert (done.exit_code, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr


def test_so_does_a_failed_import(command, tmp_path):
    (tmp_path / "broken.py").write_text("import absent")
    done = command("run", "gather", "--impl", "broken.py:f")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No module named 'absent' at " in done.stderr


def test_a_broken_cann_is_an_error_not_a_simulation(command, monkeypatch):
    monkeypatch.setenv("ASCEND_HOME_PATH", "/nowhere")
    done = command("run", "gather")
    assert (done.returncode, done.checks[0]["target"], done.checks[0]["verdict"]) == (2, "npu", "not_run")
    assert "no usable npu device" in done.stderr


def test_list_shows_the_axes(invoke):
    assert "strides.indices" in invoke("list", "gather").stdout
