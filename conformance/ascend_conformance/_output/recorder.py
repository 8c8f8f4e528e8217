"""Keeps a run's folder up to date, so that whatever ends the run, its findings are there."""

import contextlib
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from ascend_conformance._engine.updates import CheckUpdate, without_cases
from ascend_conformance._environment import installed_versions
from ascend_conformance._errors import UsageError
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._output.case_store import case_path, script_path, store_case
from ascend_conformance._output.folder import ReportFolder, now
from ascend_conformance._output.sessions import session_folder
from ascend_reports import Check, Results, merge_by_identity, write_reports
from ascend_reports.files import replace_file

_SECONDS_BETWEEN_SAVES = 20
_RESERVE_BYTES = 4 << 20
_NOT_ENDED = "the run was killed, or is still going"


def _to_stderr(message: str) -> None:
    print(f"\n{message}", file=sys.stderr)


def _require_writable(out: Path) -> None:
    try:
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise UsageError(f"cannot write reports to {out}: {error.strerror}") from None


class Recorder:
    """Jobs come in rounds. Without a folder, it only gathers their checks.

    A command gives the folder that it holds. A pytest session gives a path, which is held until `finish`.
    """

    def __init__(
        self,
        out: ReportFolder | Path | None,
        shown: dict[str, Any],
        required: Collection[str] = (),
        keeps_a_reserve: bool = False,
        warn: Callable[[str], None] = _to_stderr,
    ) -> None:
        self._folder = session_folder(out) if isinstance(out, Path) else out
        self.out = out.path if isinstance(out, ReportFolder) else out
        self._shown = shown
        self._required = sorted(required)
        self._warn = warn
        self.write_error: str | None = None
        self.is_saved = True
        self._created = now()
        self._versions = installed_versions()
        self._earlier: list[Check] = []
        self._round: list[Check] = []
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
        return list(merge_by_identity([*self._earlier, *self._round]).values())

    def begin_round(self, jobs: Sequence[Job], settings: Settings) -> None:
        self._earlier = self.checks
        self._round = [without_cases(job, settings, "inconclusive", "it had not started") for job in jobs]
        self._remove_superseded()
        self._save(_NOT_ENDED)

    def note(self, number: int | None, account: CheckUpdate) -> None:
        """The account takes the place of that job's last one. With no number, it is of a job outside any round."""
        has_news = bool(account.scripts)
        if number is None:
            self._round.append(account.check)
        else:
            has_news |= len(account.check.findings) != len(self._round[number].findings)
            self._round[number] = account.check
        if has_news or time.monotonic() > self._saved_at + _SECONDS_BETWEEN_SAVES:
            self._save(_NOT_ENDED, account)

    def finish(self, checks: list[Check], incomplete: str | None = None) -> Results:
        self._earlier, self._round = checks, []
        self._free_reserve()
        self._remove_superseded()
        results = self._save(incomplete)
        if self._folder is not None:
            self._give_up_folder(self._folder, results)
        return results

    def _give_up_folder(self, folder: ReportFolder, results: Results) -> None:
        if warning := folder.settle(results):
            self._warn(warning)
        if self.is_saved and self._is_displaced:
            self.is_saved = False
            self.write_error = (
                f"another run was writing its reports to {self.out}, so this one's are in {folder.path}. "
                "Give each run a folder of its own with --conformance-out"
            )
        folder.close()

    @property
    def _is_displaced(self) -> bool:
        """True if the reports had to go into a subfolder. Cases never do, since their names cannot clash."""
        assert self.out is not None and self._folder is not None  # noqa: PT018
        return self.out.resolve() != self._folder.path.resolve()

    def _save(self, incomplete: str | None, account: CheckUpdate | None = None) -> Results:
        results = Results(
            checks=self.checks,
            created=self._created,
            settings=self._shown,
            versions=self._versions,
            incomplete=incomplete,
            required=self._required,
        )
        for _ in range(2 if self.out else 0):
            try:
                self._write(results, account)
                self.is_saved = True
                break
            except OSError as error:
                self.is_saved = False
                self.write_error = f"cannot write reports to {self.out}: {error.strerror}"
                self._free_reserve()
        self._saved_at = time.monotonic()
        return results

    def _write(self, results: Results, account: CheckUpdate | None) -> None:
        assert self.out is not None and self._folder is not None  # noqa: PT018
        write_reports(results, self._folder.path)
        for check in results.checks:
            for finding in check.findings:
                if not case_path(self.out, check, finding).exists():
                    self._written.add(store_case(self.out, check, finding))
        for finding, script in account.with_scripts() if account else ():
            if account and script:
                path = script_path(self.out, account.check, finding)
                self._written.update([] if path.exists() else [path, path.with_suffix(".safetensors")])
                replace_file(path.with_suffix(".safetensors"), script.tensors)
                replace_file(path, script.source)

    def _remove_superseded(self) -> None:
        """What this run stored for a fault, before it had a smaller case of it."""
        if (out := self.out) is not None:
            pairs = [(check, finding) for check in self.checks for finding in check.findings]
            needed = {name(out, *pair).stem for pair in pairs for name in (case_path, script_path)}
            for path in [path for path in self._written if path.stem not in needed]:
                self._written.remove(path)
                with contextlib.suppress(OSError):
                    path.unlink()

    def _free_reserve(self) -> None:
        with contextlib.suppress(OSError):
            if self._reserve:
                self._reserve.unlink()
