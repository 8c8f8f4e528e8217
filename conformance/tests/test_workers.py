"""Runs on several workers, on gateways over loopback, and in shards."""

import json
import re
import socket
import subprocess
import sys

import psutil
import pytest
from msgspec.structs import replace

from ascend_conformance._model.plan import Job, Plan, Settings, in_parts
from ascend_conformance._pytest.worker import Code
from ascend_reports import Check, Results, write_reports

# Parts of 15 cases, so that a short check has several.
IN_SMALL_PARTS = (
    "import ascend_conformance._model.plan as p, ascend_conformance._cli as c; p._CASES_IN_A_PART = 15; c.main()"
)


@pytest.fixture
def gateway(tmp_path):
    servers = []

    def serve(folder=tmp_path.parent):
        line = [sys.executable, "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0"]
        servers.append(server := subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, text=True))
        return server, "socket=127.0.0.1:" + re.findall(r"(\d+)\)", server.stdout.readline())[0]

    yield serve
    for server in servers:
        server.kill()
        server.communicate()


def test_parts_add_up():
    for cases in (1, 2000, 2001, 30_000, 10**9):
        parts = in_parts(Job("gather", "a:f"), cases)
        assert sum(part.cases for part in parts) == cases
        assert len(parts) <= 1000


def test_the_cases_depend_neither_on_workers_nor_on_shards(daily, invoke, tmp_path, monkeypatch):
    def calls(name, *arguments):
        monkeypatch.setenv("CALL_LOG", str(log := tmp_path / f"{name}.log"))
        line = ["run", "softmax_lse", "--impl", "daily.py:logged", "--cases", "60", "--out", name, *arguments]
        subprocess.run([sys.executable, "-c", IN_SMALL_PARTS, *line], cwd=tmp_path, check=True)
        return log.read_text().splitlines()

    whole = calls("whole", "-j1")
    assert sorted(calls("1", "--shard", "1/2", "-j2") + calls("2", "--shard", "2/2", "-j1")) == sorted(whole)
    assert invoke("report", "1", "2/results.json", "2", "--out", "merged").exit_code == 0
    (merged,), (plain,) = (
        json.loads((tmp_path / n / "results.json").read_text())["checks"] for n in ("merged", "whole")
    )
    assert (merged["cases"], merged["reached"]) == (plain["cases"], plain["reached"])
    assert invoke("report", "1").exit_code == 2
    assert invoke("report", "1", "whole").exit_code == 2
    assert invoke("diff", "whole", "merged", "--markdown", "changes.md").exit_code == 0
    assert invoke("diff", "whole", "conformance-report").exit_code == 1
    assert "No regression" in (tmp_path / "changes.md").read_text()


@pytest.mark.sweep
def test_a_lost_worker_leaves_its_check_inconclusive_and_the_others_run(start, gateway, wait_for, daily, tmp_path):
    (one, first), (other, second) = gateway(), gateway()
    given = [word for name in ("stalling", "past_a_tile", "right") for word in ("--impl", f"daily.py:{name}")]
    process = start("run", "softmax_lse", *given, "--cases", 9, "--timeout", 200, "--tx", first, "--tx", second)
    stalled = wait_for(lambda: (tmp_path / "stalled").exists() and (tmp_path / "stalled").read_text())
    (lost,) = (parent for parent in psutil.Process(int(stalled)).parents() if parent.pid in (one.pid, other.pid))
    children = lost.children(recursive=True)
    lost.kill()
    assert process.wait(120) == 1
    checks = json.loads((tmp_path / "conformance-report/results.json").read_text())["checks"]
    assert [check["verdict"] for check in checks] == ["inconclusive", "fail", "pass"]
    assert checks[0]["reason"] == "its worker was lost"
    assert (tmp_path / checks[1]["findings"][0]["script"]).with_suffix(".safetensors").exists()
    wait_for(lambda: all(child.status() == "zombie" for child in psutil.wait_procs(children, 0.1)[1]))


def test_a_gateway_that_does_not_answer(command):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        done = command("run", "gather", "--tx", f"socket=127.0.0.1:{silent.getsockname()[1]}")
    assert (done.returncode, done.checks[0]["verdict"]) == (2, "inconclusive")
    assert re.search("workers could not go on.*refused", done.stdout)


@pytest.mark.sweep
def test_a_worker_with_another_copy_of_the_file_judges_nothing(command, daily, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/daily.py").write_text(daily.read_text() + "past_a_tile = right")
    done = command("run", "softmax_lse", "--impl", "daily.py:past_a_tile", "--tx", f"popen//chdir={tmp_path}/other")
    assert done.returncode == 2, done.stderr
    assert "copy of daily.py:past_a_tile differs" in done.checks[0]["reason"]


def test_a_worker_with_another_hypothesis_judges_nothing():
    job = Job("gather", "a:f")
    here = Code.here(Plan(Settings(), [job]))
    assert here.mismatch(here, job) is None
    assert "the run has 6.0.0" in here.mismatch(replace(here, hypothesis="6.0.0"), job)


@pytest.mark.parametrize(("version", "code"), [("6.130.0", 0), ("6.178.0", 2)])
def test_shards_are_one_run_only_under_one_hypothesis(invoke, tmp_path, version, code):
    checks = [Check(operator="gather", implementation="a:f", target="sim", verdict="pass")]
    for number, each in enumerate(["6.130.0", version], 1):
        settings = {"shard": f"{number}/2", "plan": "p"}
        write_reports(Results(checks=checks, settings=settings, versions={"hypothesis": each}), tmp_path / str(number))
    done = invoke("report", "1", "2")
    assert done.exit_code == code
    assert ("hypothesis 6.130.0 and 6.178.0" in done.stdout) == bool(code)


@pytest.mark.sweep
def test_workers_change_nothing_in_their_folders(command, gateway, tmp_path):
    local, chosen, remote = tmp_path, tmp_path / "chosen", tmp_path / "remote"
    for folder in (local, chosen, remote):
        (folder / "pytest").mkdir(parents=True)
        (folder / "pytest/test_mine.py").write_text("mine")

    def contents():
        paths = (path for path in tmp_path.rglob("*") if "conformance-report" not in path.parts)
        return {path: path.is_file() and path.read_bytes() for path in paths}

    before = contents()
    workers = ["--tx", "popen", "--tx", f"popen//chdir={chosen}", "--tx", gateway(remote)[1]]
    assert command("run", "select_mask", "mask_block", "coarsen_mask", "--cases", 5, *workers).returncode == 0
    assert contents() == before
