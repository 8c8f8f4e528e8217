"""Keeps a run's folder up to date, so that whatever ends the run, its findings are there."""

import contextlib
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from ascend_conformance._engine.events import CheckFinished, Event
from ascend_conformance._engine.summary import empty_check
from ascend_conformance._environment import installed_versions
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._model.source import kernel_sources
from ascend_conformance._output.case_store import case_path, script_path, store_case
from ascend_conformance._output.folder import ReportFolder, now, writing_to
from ascend_conformance._output.proposed_entries import write_proposed_entries
from ascend_conformance._output.sessions import session_folder
from ascend_reports import Check, Results, write_reports
from ascend_reports.internal import merge_by_identity, replace_file

_SECONDS_BETWEEN_SAVES = 20
_RESERVE_BYTES = 4 << 20
_NOT_ENDED = "the run was killed, or is still going"


def _to_stderr(message: str) -> None:
    print(f"\n{message}", file=sys.stderr)


def _require_writable(out: Path) -> None:
    with writing_to(out):
        tempfile.TemporaryFile(dir=out).close()


class Recorder:
    """Gathers the checks of a run from its events, and writes the reports now and then.

    Jobs come in rounds, and their checks are merged. Without a folder, nothing is written. `shown` has the settings
    that the results record. `known_file` is the run's known-failure file.

    A command gives the folder that it holds. A pytest session gives a path, which is held until `finish`.
    """

    def __init__(
        self,
        out: ReportFolder | Path | None,
        shown: Mapping[str, object],
        required: Collection[str] = (),
        keeps_a_reserve: bool = False,
        warn: Callable[[str], None] = _to_stderr,
        known_file: Path | None = None,
    ) -> None:
        self._folder = session_folder(out) if isinstance(out, Path) else out
        self.out = out.path if isinstance(out, ReportFolder) else out
        self.shown = dict(shown)
        self._required = sorted(required)
        self._warn = warn
        self._known_file = known_file
        self._proposes_entries = isinstance(out, ReportFolder)
        self.write_error: str | None = None
        self.is_saved = True
        self._created = now()
        self._versions = installed_versions()
        self._earlier: list[Check] = []
        self._round: list[Check] = []
        self._tests: list[Check] = []
        self._written: set[Path] = set()
        self._saved_at = 0.0
        self._reserve = self._folder.path / ".reserve" if self._folder else None
        if self._folder is not None:
            self._folder.claim()
            _require_writable(self._folder.path)
        if self._reserve and keeps_a_reserve:
            # Given up when the disk is full, to make room for the last results.
            with contextlib.suppress(OSError):
                self._reserve.write_bytes(b"\xff" * _RESERVE_BYTES)

    @property
    def checks(self) -> list[Check]:
        return list(merge_by_identity([*self._earlier, *self._round, *self._tests]).values())

    def begin_round(self, jobs: Sequence[Job], settings: Settings) -> None:
        """Starts a round of jobs. Until a job has an event, its check is inconclusive."""
        self._earlier = self.checks
        self._round = [empty_check(job, settings, "inconclusive", "it had not started") for job in jobs]
        self._remove_superseded()
        self._save(_NOT_ENDED)

    def record(self, number: int | None, event: Event) -> None:
        """Takes an event of the round's job with that number, or of a job outside any round."""
        finished = event if isinstance(event, CheckFinished) else None
        has_news = bool(finished and event.check.findings)
        if number is None:
            self._round.append(event.check)
        else:
            has_news |= len(event.check.findings) != len(self._round[number].findings)
            self._round[number] = event.check
        if has_news or time.monotonic() > self._saved_at + _SECONDS_BETWEEN_SAVES:
            self._save(_NOT_ENDED, finished)

    def record_tests(self, check: Check) -> None:
        """Takes the check of a project's own tests, in place of its earlier state. Without a test it is left out."""
        self._tests = [check] if check.tests else []
        self._save(_NOT_ENDED)

    def finish(self, checks: list[Check], incomplete: str | None = None) -> Results:
        """Writes the last reports, with these checks, and gives the folder up."""
        self._earlier = checks
        self._round = []
        self._tests = []
        self._free_reserve()
        self._remove_superseded()
        results = self._save(incomplete)
        if self._folder is not None:
            if self._proposes_entries:
                with contextlib.suppress(OSError):
                    write_proposed_entries(results, self._folder.path, self._known_file)
            self._give_up_folder(self._folder, results)
        return results

    def _give_up_folder(self, folder: ReportFolder, results: Results) -> None:
        if warning := folder.settle(results):
            self._warn(warning)
        is_in_subfolder = self.out is not None and self.out.resolve() != folder.path.resolve()
        if self.is_saved and is_in_subfolder:
            self.is_saved = False
            self.write_error = (
                f"another run was writing its reports to {self.out}, so this one's are in {folder.path}. "
                "Give each run a folder of its own with --conformance-out"
            )
        folder.close()

    def _save(self, incomplete: str | None, finished: CheckFinished | None = None) -> Results:
        """Writes the reports as they stand, with the scripts of a check that has just finished."""
        checks = self.checks
        results = Results(
            checks=checks,
            created=self._created,
            settings=self.shown,
            versions=self._versions,
            incomplete=incomplete,
            required=self._required,
            sources=kernel_sources(checks),
        )
        # A failed attempt frees the reserve, so a second one may succeed.
        self.is_saved = self._try_to_write(results, finished) or self._try_to_write(results, finished)
        self._saved_at = time.monotonic()
        return results

    def _try_to_write(self, results: Results, finished: CheckFinished | None) -> bool:
        if self.out is None or self._folder is None:
            return True
        try:
            write_reports(results, self._folder.path)
            # Cases never go into a session's subfolder, since their names cannot clash.
            self._write_cases(self.out, results)
            if finished:
                self._write_scripts(self.out, finished)
        except OSError as error:
            self.write_error = f"cannot write reports to {self.out}: {error.strerror}"
            self._free_reserve()
            return False
        return True

    def _write_cases(self, out: Path, results: Results) -> None:
        for check in results.checks:
            for finding in check.findings:
                if finding.case and not case_path(out, check, finding).exists():
                    self._written.add(store_case(out, check, finding))

    def _write_scripts(self, out: Path, finished: CheckFinished) -> None:
        for finding in finished.check.findings:
            script = finished.script_for(finding)
            if script is None:
                continue
            source_file = script_path(out, finished.check, finding)
            tensor_file = source_file.with_suffix(".safetensors")
            if not source_file.exists():
                self._written.update([source_file, tensor_file])
            replace_file(tensor_file, script.tensors)
            replace_file(source_file, script.source)

    def _remove_superseded(self) -> None:
        """Deletes the files that this run wrote for a bug before it had a smaller case of it."""
        if self.out is None:
            return
        needed = set()
        for check in self.checks:
            for finding in check.findings:
                needed.add(case_path(self.out, check, finding).stem)
                needed.add(script_path(self.out, check, finding).stem)
        for path in list(self._written):
            if path.stem not in needed:
                self._written.remove(path)
                with contextlib.suppress(OSError):
                    path.unlink()

    def _free_reserve(self) -> None:
        with contextlib.suppress(OSError):
            if self._reserve:
                self._reserve.unlink()
