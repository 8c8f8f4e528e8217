"""The `fuzz` command. It works in rounds. In each, every check gets equal slices of time, each with a fresh child."""

import dataclasses
import functools
import itertools
import math
import time
from pathlib import Path

from msgspec.structs import replace

from ascend_conformance._cli import stages, terminal
from ascend_conformance._cli.values import Shard
from ascend_conformance._engine.events import Event
from ascend_conformance._engine.runs import INTERRUPTED, Stop
from ascend_conformance._model.plan import Job, Plan, Settings
from ascend_conformance._output.folder import ReportFolder
from ascend_conformance._output.recorder import Recorder
from ascend_conformance._planning import with_saved_cases
from ascend_conformance._pytest.gateways import Workers
from ascend_reports import Check, Finding
from ascend_reports.internal import is_same_bug

# All three are in seconds.
_LONGEST_SLICE = 120
_SHORTEST_SHARED_SLICE = 20
_START_UP = 4
_FEWEST_CASES = 20
_NO_LIMIT = 10**12


def share_time(jobs: int, workers: int, seconds: float) -> tuple[int, float]:
    """Gives the number of slices that each job has in the next round, and their length.

    Rounds are equally long, and leave no worker idle unless that would make the slices too short.
    """
    copies = workers // math.gcd(jobs, workers)
    if seconds * workers / (jobs * copies) < _SHORTEST_SHARED_SLICE:
        copies = max(workers // jobs, 1)
    slices_per_worker = math.ceil(jobs * copies / workers)
    rounds = math.ceil(seconds / (slices_per_worker * _LONGEST_SLICE))
    round_seconds = seconds / rounds
    working_seconds = max(round_seconds - _START_UP, round_seconds / 2)
    return copies, working_seconds / slices_per_worker


class _Fuzzer:
    """Runs rounds until the time is up, and prints each bug when it is first found."""

    def __init__(self, settings: Settings, jobs: list[Job], recorder: Recorder, shard: Shard) -> None:
        self._settings = settings
        self._jobs = jobs
        self._recorder = recorder
        # A slice's part number decides its cases, so no two slices or shards may share one.
        self._part_numbers = {job.identity: itertools.count(shard.number - 1, shard.total) for job in jobs}
        self._announced: dict[tuple[str, ...], list[Finding]] = {}

    def run(self, workers: Workers, out: Path, seconds: float) -> str | None:
        """Gives what ended the fuzzing early, if anything did."""
        deadline = time.monotonic() + seconds
        warn_once = functools.cache(terminal.print_stderr)
        had_workers = bool(workers)
        while slices := self._next_round(max(len(workers), 1), seconds):
            plan = Plan(self._settings, with_saved_cases(slices, out, warn_once))
            if stopped := stages.execute(plan, workers, self._recorder, self._on_event):
                return stopped
            if had_workers and not workers:
                return "every worker was lost"
            seconds = deadline - time.monotonic()
            if seconds < 2 * _START_UP:
                break
        return None

    def _next_round(self, workers: int, seconds: float) -> list[Job]:
        """Gives the slices of the jobs that are worth more time."""
        unfinished = []
        for job, check in itertools.zip_longest(self._jobs, self._recorder.checks):
            if check is None:
                unfinished.append((job, self._settings.cases))
            elif check.cases < self._settings.cases and check.verdict != "not_run":
                unfinished.append((job, self._settings.cases - check.cases))
        if not unfinished:
            return []
        copies, length = share_time(len(unfinished), workers, seconds)
        slices = []
        for _ in range(copies):
            for job, cases_left in unfinished:
                part = next(self._part_numbers[job.identity])
                slices.append(replace(job, part=part, cases=math.ceil(cases_left / copies), seconds=length))
        return slices

    def _on_event(self, event: Event) -> None:
        check = event.check
        announced = self._announced.setdefault(check.identity, [])
        for finding in check.findings:
            if finding.known or any(is_same_bug(finding, earlier) for earlier in announced):
                continue
            announced.append(finding)
            heading = f"{finding.severity} {finding.kind} in {check.operator} {check.implementation}"
            terminal.print_stderr(f"{heading}: {finding.message}")
        if self._recorder.write_error:
            raise Stop(self._recorder.write_error)


def _require_enough_cases(check: Check, wanted: int) -> Check:
    """Makes a pass inconclusive if it rests on very few cases."""
    if check.has_passed and check.cases < min(_FEWEST_CASES, wanted):
        reason = f"only {check.cases} cases were judged; give it more --time"
        return replace(check, verdict="inconclusive", reason=reason)
    return check


def fuzz_command(options: stages.Options, seconds: float, folder: ReportFolder) -> int:
    """Fuzzes for that long, and gives the exit code."""
    start = time.monotonic()
    unlimited = dataclasses.replace(options, cases=options.cases or _NO_LIMIT)
    settings, jobs, required, known_file = stages.prepare(unlimited)
    workers = stages.choose_workers(options, settings, _NO_LIMIT)
    shown = stages.shown_settings(settings, jobs, options.shard)
    shown["fuzzed"] = f"{seconds:g} s"
    if options.cases is None:
        del shown["cases"]
    recorder = Recorder(
        folder, shown, required, keeps_a_reserve=True, warn=terminal.print_stderr, known_file=known_file
    )
    terminal.print_stderr(
        f"Fuzzing for {seconds:g} s with --seed {settings.seed}. Findings go to {folder.path} as they are made."
    )
    try:
        stopped = _Fuzzer(settings, jobs, recorder, options.shard or Shard(1, 1)).run(workers, folder.path, seconds)
    except KeyboardInterrupt:
        stopped = INTERRUPTED
    incomplete = None
    if stopped:
        incomplete = f"{stopped}, after {time.monotonic() - start:.0f} of {seconds:g} s"
    checks = [_require_enough_cases(check, settings.cases) for check in recorder.checks]
    return stages.conclude(options, recorder, checks, incomplete)
