"""A folder of reports holds one run's results, and never an earlier run's pass."""

import pytest

from ascend_conformance._engine.events import CheckFinished
from ascend_conformance._output import folder as folders
from ascend_conformance._output.folder import ReportFolder
from ascend_conformance._output.recorder import Recorder
from ascend_reports import Check, Finding, Results, read_results, write_reports

CASE = {"format": 1, "operator": "gather", "axes": {}}


def passed(implementation="a:f"):
    return Check(operator="gather", implementation=implementation, target="sim", verdict="pass", cases=9)


def failed(implementation="b:f"):
    finding = Finding(kind="race", severity="error", message="m", case=CASE)
    return Check(operator="gather", implementation=implementation, target="sim", verdict="fail", findings=[finding])


def record(out, *checks, **settings):
    """Writes a run's results, and gives its warnings."""
    warnings = []
    Recorder(ReportFolder(out), settings, warn=warnings.append).finish(list(checks))
    return " ".join(warnings)


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_WAIT_SECONDS", 0)
    return tmp_path / "conformance-report"


@pytest.mark.parametrize(
    "arguments",
    [
        "run gather --impl renamed.py:f",
        "run gather --cases many --out conformance-report",
        "run gather --no-such-flag",
        "fuzz gather --out=conformance-report --time soon",
        "fuzz gathr",
        "replay absent.json --out conformance-report",
        "replay --out conformance-report",
        "report absent --out conformance-report",
    ],
)
def test_a_run_that_cannot_start_leaves_no_pass_and_loses_no_failure(invoke, out, arguments):
    record(out, passed(), failed())
    cases = list(out.glob("cases/*.json"))
    for _ in range(2):
        assert invoke(*arguments.split()).exit_code == 2
    assert read_results(out / "results.json").checks == []
    for name in ("index.html", "junit.xml", "summary.md"):
        assert "has not started" in (out / name).read_text()
        assert "a:f" not in (out / name).read_text()
    assert invoke("report").exit_code == 2
    assert [path.exists() for path in cases] == [True]
    assert read_results(out / "replaced.json").checks == [failed()]


@pytest.mark.parametrize("arguments", ["run --help", "run gathr --out other", "run --bad --out other", "replay x.json"])
def test_other_commands_leave_the_folder_alone(invoke, out, tmp_path, arguments):
    record(out, passed())
    invoke(*arguments.split())
    assert read_results(out / "results.json").verdict == "pass"
    assert list(tmp_path.iterdir()) == [out]


def test_a_refused_run_leaves_files_that_are_not_reports(invoke, out):
    out.mkdir()
    (out / "results.json").write_text("mine")
    assert invoke("run", "gathr").exit_code == 2
    assert (out / "results.json").read_text() == "mine"


@pytest.mark.parametrize(
    "arguments",
    ["run gather", "fuzz gather", "replay x.json --out conformance-report", "report other --out conformance-report"],
)
def test_a_second_run_is_refused_while_the_first_goes_on(invoke, out, tmp_path, arguments):
    write_reports(Results(checks=[passed()]), tmp_path / "other")
    with ReportFolder(out) as first:
        Recorder(first, {}).record(None, CheckFinished(failed()))
        done = invoke(*arguments.split())
        assert done.exit_code == 2
        assert "another run is writing its reports to conformance-report" in done.stderr
        assert invoke("run", "--bad").exit_code == 2
        assert invoke("report").exit_code == 1
    assert read_results(out / "results.json").checks == [failed()]


def test_a_second_pytest_session_writes_to_a_subfolder_and_says_so(out):
    with ReportFolder(out) as first:
        Recorder(first, {}).record(None, CheckFinished(failed()))
        second = Recorder(out, {})
        second.finish([passed()])
    (subfolder,) = out.glob("pytest-*")
    assert not second.is_saved
    assert str(subfolder) in second.write_error
    assert read_results(subfolder / "results.json").checks == [passed()]
    assert read_results(out / "results.json").checks == [failed()]


def test_a_later_run_names_the_results_that_it_replaces(out):
    assert record(out, passed(), failed()) == ""
    assert "results in " + f"{out}: gather b:f. Its failures are kept in" in record(out, passed())
    assert read_results(out / "replaced.json").checks == [failed()]
    assert record(out, passed(), passed("b:f")) == ""
    assert not (out / "replaced.json").exists()


def test_another_shard_is_other_work(out):
    record(out, failed(), shard="1/2")
    assert "gather b:f" in record(out, passed("b:f"), shard="2/2")
    assert read_results(out / "replaced.json").checks == [failed()]
