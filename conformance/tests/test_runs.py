"""Every job of a run ends with one last event, and only several workers need pytest."""

import contextlib
import subprocess
import sys
from types import SimpleNamespace

import pytest
from xdist.workermanage import NodeManager

from ascend_conformance._engine import runs
from ascend_conformance._engine.events import CheckFinished, CheckProgressed
from ascend_conformance._engine.summary import empty_check
from ascend_conformance._model.plan import Job, Plan, Settings
from ascend_conformance._pytest import xdist_internals


@pytest.fixture
def run_plan(monkeypatch):
    """Runs made-up jobs, each of which does what its implementation's name says. Gives the checks that they end in."""

    def run_check(job, settings, server, emit, copies):
        verdict, _, ending = job.implementation.partition(" then ")
        if ending:
            emit(CheckProgressed(empty_check(job, settings, verdict, "")))
            raise {"bug": ZeroDivisionError, "ctrl-c": KeyboardInterrupt}[ending]
        return CheckFinished(empty_check(job, settings, verdict, ""))

    def run(*names, **settings):
        events = []
        plan = Plan(Settings(**settings), [Job("gather", name) for name in names])
        runs.run_in_this_process(plan, lambda number, event: events.append(event))
        checks = [event.check for event in events if isinstance(event, CheckFinished)]
        assert [check.implementation for check in checks] == list(names)
        return checks

    monkeypatch.setattr(runs, "run_check", run_check)
    monkeypatch.setattr(runs, "open_server", lambda target: contextlib.nullcontext())
    return run


def test_a_bug_in_the_suite_ends_only_its_job(run_plan):
    broken, other = run_plan("inconclusive then bug", "pass")
    assert broken.verdict == "inconclusive"
    assert "the suite itself failed" in broken.reason
    assert "ZeroDivisionError" in broken.reason
    assert other.verdict == "pass"


def test_what_was_found_before_an_interruption_stands(run_plan):
    checks = run_plan("pass", "fail then ctrl-c", "pass")
    assert [check.verdict for check in checks] == ["pass", "fail", "inconclusive"]
    assert checks[2].reason == "the run was interrupted"


def test_exit_first_leaves_the_later_jobs_not_run(run_plan):
    checks = run_plan("pass", "fail", "pass", exit_first=True)
    assert [check.verdict for check in checks] == ["pass", "fail", "not_run"]


def test_a_single_check_needs_no_pytest(tmp_path):
    program = "import sys; sys.modules['pytest'] = None; from ascend_conformance._cli import main; main()"
    arguments = ["run", "coarsen_mask", "--impl", "ascend_references:coarsen_mask", "--cases", "2"]
    done = subprocess.run([sys.executable, "-c", program, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stderr == ""


def config_with(session):
    return SimpleNamespace(pluginmanager=SimpleNamespace(get_plugin=lambda name: session))


@pytest.mark.parametrize(
    ("session", "name"),
    [
        (None, "dsession"),
        (SimpleNamespace(), "nodemanager"),
        (SimpleNamespace(nodemanager=SimpleNamespace(rsync=print)), "roots"),
        (SimpleNamespace(nodemanager=SimpleNamespace(roots=[])), "rsync"),
    ],
)
def test_a_private_name_that_xdist_has_lost_is_an_error(session, name):
    with pytest.raises(xdist_internals.XdistChanged, match=f"`{name}`"):
        xdist_internals.forbid_copying_to_workers(config_with(session))


def test_xdist_cannot_copy_even_if_it_finds_roots_again():
    manager = object.__new__(NodeManager)
    manager.roots = []
    manager.rsyncoptions = {}
    xdist_internals.forbid_copying_to_workers(config_with(SimpleNamespace(nodemanager=manager)))
    manager.roots = ["pytest"]
    with pytest.raises(xdist_internals.XdistChanged, match="tried to copy"):
        manager.rsync_roots(gateway=None)
