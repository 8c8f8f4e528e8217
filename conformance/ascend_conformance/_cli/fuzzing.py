"""The `fuzz` command. It works in rounds, in which each check gets the same time and a fresh child."""

import functools
import itertools
import math
import secrets
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ascend_conformance._cli import stages, terminal
from ascend_conformance._engine.updates import CheckUpdate
from ascend_conformance._model.plan import Job, Plan, Settings
from ascend_conformance._output.folder import ReportFolder
from ascend_conformance._output.recorder import Recorder
from ascend_conformance._planning import with_kept
from ascend_conformance._pytest.front import INTERRUPTED, Stop, Workers
from ascend_reports import Check

_LONGEST_SLICE, _SHORTEST_SHARED_SLICE, _START_UP_SECONDS = 120, 20, 4
_FEWEST_CASES = 20
_NO_LIMIT = 10**12


def share_time(jobs: int, workers: int, seconds: float) -> tuple[int, float]:
    """The slices of each job in the next round, and their length. Rounds are equally long and leave no worker idle."""
    copies = workers // math.gcd(jobs, workers)
    if seconds * workers / (jobs * copies) < _SHORTEST_SHARED_SLICE:
        copies = max(workers // jobs, 1)
    waves = math.ceil(jobs * copies / workers)
    round_seconds = seconds / math.ceil(seconds / (waves * _LONGEST_SLICE))
    return copies, max(round_seconds - _START_UP_SECONDS, round_seconds / 2) / waves


class _Fuzzer:
    def __init__(self, settings: Settings, jobs: list[Job], recorder: Recorder, shard: tuple[int, int]) -> None:
        self._settings, self._jobs, self._recorder = settings, jobs, recorder
        self._parts = {job.identity: itertools.count(shard[0] - 1, shard[1]) for job in jobs}
        self._announced: set[object] = set()

    def run(self, workers: Workers, out: Path, seconds: float) -> str | None:
        deadline = time.monotonic() + seconds
        warn_once = functools.cache(terminal.say)
        while jobs := dict(self._unfinished()):
            copies, length = share_time(len(jobs), max(len(workers), 1), seconds)
            slices = [
                replace(
                    job, part=next(self._parts[job.identity]), cases=-(-jobs[job.identity] // copies), seconds=length
                )
                for _ in range(copies)
                for job in self._jobs
                if job.identity in jobs
            ]
            had_workers, plan = bool(workers), Plan(self._settings, with_kept(slices, out, warn_once))
            if stopped := stages.execute(plan, workers, self._recorder, self._listen):
                return stopped
            if had_workers and not workers:
                return "every worker was lost"
            if (seconds := deadline - time.monotonic()) < 2 * _START_UP_SECONDS:
                break
        return None

    def _unfinished(self) -> Iterator[tuple[tuple[str, ...], int]]:
        """Each job that is worth more time, with the cases that it still may judge."""
        for job, check in itertools.zip_longest(self._jobs, self._recorder.checks):
            wanted = self._settings.cases - (check.cases if check else 0)
            if wanted > 0 and (check is None or check.verdict != "not_run"):
                yield job.identity, wanted

    def _listen(self, account: CheckUpdate) -> None:
        check = account.check
        for finding in (finding for finding in check.findings if not finding.known):
            if (key := (check.identity, finding.kind, finding.location, finding.variety)) not in self._announced:
                self._announced.add(key)
                terminal.say(
                    f"{finding.severity} {finding.kind} in {check.operator} {check.implementation}: {finding.message}"
                )
        if self._recorder.write_error:
            raise Stop(self._recorder.write_error)


def _with_enough_cases(check: Check, wanted: int) -> Check:
    if check.has_passed and check.cases < min(_FEWEST_CASES, wanted):
        return replace(
            check, verdict="inconclusive", reason=f"only {check.cases} cases were judged; give it more --time"
        )
    return check


def fuzz_command(
    seconds: float,
    workers: int | None,
    gateways: Sequence[str],
    shard: stages.Shard,
    folder: ReportFolder,
    **options: Any,
) -> int:
    start, limit = time.monotonic(), options["cases"]
    options |= {
        "cases": limit or _NO_LIMIT,
        "seed": secrets.randbelow(10**9) if options["seed"] is None else options["seed"],
    }
    settings, jobs, named = stages.prepare(options)
    chosen = stages.choose_workers(settings, workers, gateways, _NO_LIMIT)
    shown = stages.shown_settings(settings, jobs, shard) | {"cases": limit, "fuzzed": f"{seconds:g} s"}
    shown = {name: value for name, value in shown.items() if value is not None}
    recorder = Recorder(folder, shown, named, keeps_a_reserve=True, warn=terminal.say)
    out = folder.path
    terminal.say(f"Fuzzing for {seconds:g} s with --seed {settings.seed}. Findings go to {out} as they are made.")
    try:
        stopped = _Fuzzer(settings, jobs, recorder, shard or (1, 1)).run(chosen, out, seconds)
    except KeyboardInterrupt:
        stopped = INTERRUPTED
    incomplete = stopped and f"{stopped}, after {time.monotonic() - start:.0f} of {seconds:g} s"
    checks = [_with_enough_cases(check, settings.cases) for check in recorder.checks]
    return stages.conclude(recorder, checks, incomplete)
