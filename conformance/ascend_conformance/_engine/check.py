"""Runs one check: an implementation of an operator on a target, from loading it to its verdict."""

import contextlib
import os
import time
from collections.abc import Sequence

import msgspec

from ascend_conformance._declaration.plain_schema import from_plain_data
from ascend_conformance._engine.events import CheckFinished, CheckProgressed, Emit
from ascend_conformance._engine.exploration import Exploration
from ascend_conformance._engine.findings import findings_of
from ascend_conformance._engine.grouping import FailureGroup, group_failures, group_without_shrinking
from ascend_conformance._engine.history import History
from ascend_conformance._engine.known_failures import KnownFailure, unmatched
from ascend_conformance._engine.passing_domain import passing_domain
from ascend_conformance._engine.script import Script, write_script
from ascend_conformance._engine.stats import CheckStats
from ascend_conformance._engine.suggestion import exclusions
from ascend_conformance._engine.summary import build_check, empty_check
from ascend_conformance._errors import BrokenDevice, NotRunnable, NotSimulated, UsageError
from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Case
from ascend_conformance._model.observation import Observation
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._operators import find_operator
from ascend_conformance._running.setup import Loaded, Setup
from ascend_conformance._sandbox.client import Sandbox
from ascend_conformance._sandbox.lookahead import Lookahead
from ascend_conformance._sandbox.processes import ForkServer
from ascend_conformance._sandbox.protocol import Request
from ascend_conformance._sandbox.queue_fallback import QueueFallback
from ascend_reports import Check, Finding, Verdict

_SECONDS_BETWEEN_EVENTS = 1.0
# After any of these, no further case can run.
_FATAL_ERRORS = (UsageError, NotRunnable, BrokenDevice)


def run_check(
    job: Job, settings: Settings, server: ForkServer, emit: Emit = lambda event: None, copies: Sequence[ForkServer] = ()
) -> CheckFinished:
    """Runs a job, and gives its last event. The events before that one go to `emit`.

    Each of the server's `copies` runs cases on a core of its own.
    """
    try:
        with contextlib.closing(open_sandbox(job, settings, server)) as sandbox:
            return _Checker(job, settings, sandbox, emit).run(Lookahead(sandbox, copies))
    except _FATAL_ERRORS as error:
        verdict: Verdict = "inconclusive" if isinstance(error, (BrokenDevice, NotSimulated)) else "not_run"
        check = empty_check(job, settings, verdict, str(error))
        check.is_setup_error = isinstance(error, UsageError)
        return CheckFinished(check)


def setup_of(job: Job, settings: Settings) -> Setup:
    """Tells a child process what to load for a job."""
    return Setup(job.operator, job.declaration, job.implementation, settings, os.getcwd(), job.import_path)


def open_sandbox(job: Job, settings: Settings, server: ForkServer) -> Sandbox:
    return QueueFallback(server, setup_of(job, settings), settings.timeout)


def space_of(job: Job, loaded: Loaded) -> Space:
    """Gives the cases that a job may try: those in its domain, with the options that its implementation has."""
    operator = from_plain_data(loaded.schema) if loaded.schema else find_operator(job.operator)
    space = Space.of(operator, [*loaded.domain, *job.only], operator.unsupported_options(loaded.supported_options))
    if job.case is not None and job.case not in space:
        raise UsageError(f"the case is outside the domain or the options of {job.implementation}")
    return space


class _Checker:
    """Takes one job through its steps: run cases, group their failures, and write the check up."""

    def __init__(self, job: Job, settings: Settings, sandbox: Sandbox, emit: Emit) -> None:
        self._job = job
        self._settings = settings
        self._sandbox = sandbox
        self._emit = emit
        self._started_at = time.monotonic()
        self._emitted_at = self._started_at
        self._signatures_emitted = 0
        self._loaded = sandbox.load()
        self._space = space_of(job, self._loaded)
        known_failures = [KnownFailure.of(entry, self._space) for entry in job.known]
        self._stats = CheckStats(settings, known_failures, self._space.operator.ordinary_values)
        self._history = History(self._space, sandbox, self._stats)

    def run(self, lookahead: Lookahead) -> CheckFinished:
        stats = self._stats
        try:
            Exploration(self._job, self._space, self._sandbox, lookahead, self._history, stats, self._after_case).run()
            groups = self._group_failures()
        except _FATAL_ERRORS as error:
            if not (stats.judged or stats.observed):
                raise
            # What was found until then still stands.
            stats.inconclusive[str(error)] += 1
            groups = group_without_shrinking(self._space, stats.observed)
            return CheckFinished(self._build_check(groups, is_final=True))
        # A crash that came only while a warning was being shrunk must not be lost.
        for reason in self._sandbox.unexplained_crashes:
            stats.inconclusive[reason] = max(stats.inconclusive[reason], 1)
        check = self._build_check(groups, is_final=True)
        scripts = [self._script(check, finding) for finding in check.findings]
        if check.verdict == "fail":
            check.passing_domain = passing_domain(self._space, stats, groups)
        return CheckFinished(check, [script for script in scripts if script], exclusions(self._space, stats, groups))

    def _after_case(self) -> None:
        """Emits the progress now and then. A new signature is emitted at once, so that it outlasts a killed run."""
        signatures = len(self._stats.observed)
        is_due = time.monotonic() > self._emitted_at + _SECONDS_BETWEEN_EVENTS
        if is_due or signatures > self._signatures_emitted:
            groups = group_without_shrinking(self._space, self._stats.observed)
            self._emit(CheckProgressed(self._build_check(groups, is_final=False)))
            self._signatures_emitted = signatures
            self._emitted_at = time.monotonic()

    def _group_failures(self) -> list[FailureGroup]:
        if self._job.case is not None or self._settings.exit_first:
            return group_without_shrinking(self._space, self._stats.observed)
        return group_failures(self._space, self._stats.observed, self._run_again, self._sandbox.load_seconds)

    def _run_again(self, case: Case) -> list[Observation]:
        """Runs a case without counting it, and gives what it shows apart from known failures."""
        return unmatched(self._stats.known_failures, case, self._history.run(case).observations)

    def _build_check(self, groups: list[FailureGroup], is_final: bool) -> Check:
        findings = findings_of(self._job, self._space, self._stats, groups, is_final)
        check = build_check(self._job, self._space, self._loaded, self._stats, findings, is_final)
        check.seconds = round(time.monotonic() - self._started_at, 3)
        return check

    def _script(self, check: Check, finding: Finding) -> Script | None:
        """Writes a finding's standalone script, unless its tensors cannot be packed."""
        try:
            packed = self._sandbox.run(Request(msgspec.convert(finding.case, Case), "pack")).packed
        except _FATAL_ERRORS:
            return None
        if packed is None:
            return None
        return write_script(check, finding, self._settings, self._space.operator.details.runs_on_host, packed)
