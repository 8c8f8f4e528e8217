"""Keeps a run's folder up to date, so that whatever ends the run, its findings are there."""

import contextlib
import datetime
import tempfile
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from ascend_conformance._checking.account import Account, without_cases
from ascend_conformance._environment import installed_versions
from ascend_conformance._errors import UsageError
from ascend_conformance._plan import Job, Settings
from ascend_conformance._records.kept import case_path, script_path, store_case
from ascend_reports import Check, Results, write_reports
from ascend_reports._folder import replace_file
from ascend_reports._merge import by_identity

_SECONDS_BETWEEN_SAVES = 20
_RESERVE_BYTES = 4 << 20
_NOT_ENDED = "the run was killed, or is still going"


def _prepare_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise UsageError(f"cannot write reports to {out}: {error.strerror}") from None


class Recorder:
    """Jobs come in rounds. Without a folder, it only gathers their checks."""

    def __init__(
        self, out: Path | None, shown: dict[str, Any], required: Collection[str] = (), keeps_a_reserve: bool = False
    ) -> None:
        self.out, self._shown, self._required = out, shown, sorted(required)
        self.write_error: str | None = None
        self.is_saved = True
        self._created = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")
        self._versions = installed_versions()
        self._earlier: list[Check] = []
        self._round: list[Check] = []
        self._written: set[Path] = set()
        self._saved_at = 0.0
        self._reserve = out and out / ".reserve"
        if out is not None:
            _prepare_folder(out)
        if self._reserve and keeps_a_reserve:
            # Given up when the disk is full, to make room for the last results.
            with contextlib.suppress(OSError):
                self._reserve.write_bytes(b"\xff" * _RESERVE_BYTES)

    @property
    def checks(self) -> list[Check]:
        return list(by_identity([*self._earlier, *self._round]).values())

    def begin_round(self, jobs: Sequence[Job], settings: Settings) -> None:
        self._earlier = self.checks
        self._round = [without_cases(job, settings, "inconclusive", "it had not started") for job in jobs]
        self._remove_superseded()
        self._save(_NOT_ENDED)

    def note(self, number: int | None, account: Account) -> None:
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
        return self._save(incomplete)

    def _save(self, incomplete: str | None, account: Account | None = None) -> Results:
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

    def _write(self, results: Results, account: Account | None) -> None:
        assert self.out is not None
        write_reports(results, self.out)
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
