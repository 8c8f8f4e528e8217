"""Locks a run's folder of reports, and makes sure that an earlier run's reports are not taken for this run's."""

import contextlib
import datetime
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ascend_conformance._errors import UsageError
from ascend_reports import Check, Results, ResultsError, read_results, write_reports
from ascend_reports.internal import as_json, replace_file

RESULTS = "results.json"
REPLACED = "replaced.json"
_PAGES = ("index.html", "junit.xml", "summary.md")
_LOCK = ".ascend-conformance.lock"
# Long enough for `report`, which holds the lock while it writes the pages.
_WAIT_SECONDS = 1.0
_MOST_NAMED = 3
_NOT_STARTED = "the run has not started its checks: it was refused or killed, or is still starting"
_ONLY_FAILURES = "these are only the failures of earlier runs whose reports were replaced"


class FolderBusy(UsageError):
    """Another run is writing its reports there."""


def now() -> str:
    return datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")


@contextlib.contextmanager
def writing_to(out: Path) -> Iterator[None]:
    """Turns a failure to write in the folder into an error for the user."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write reports to {out}: {error.strerror}") from None


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # a file system without locks must not stop a run
        return True
    return True


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps other runs out of it. The system frees the lock however the process ends."""
    with contextlib.ExitStack() as stack:
        with writing_to(folder):
            folder.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context((folder / _LOCK).open("a"))
        deadline = time.monotonic() + _WAIT_SECONDS
        while not _try_lock(file):
            if time.monotonic() > deadline:
                raise FolderBusy(
                    f"another run is writing its reports to {folder}. "
                    "Give each run a folder of its own with --out, and merge them with `report`"
                )
            time.sleep(0.05)
        try:
            yield
        finally:
            # Closing is not enough if a forked process still has the file open.
            with contextlib.suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_UN)


def _read_if_possible(path: Path) -> Results | None:
    try:
        return read_results(path) if path.is_file() else None
    except ResultsError:
        return None


def _extent(results: Results) -> tuple[object, ...]:
    """Gives the settings that make two runs of one check different work, so that neither replaces the other."""
    settings = results.settings
    return settings.get("shard"), settings.get("replayed"), "fuzzed" in settings


class ReportFolder(contextlib.ExitStack):
    """The folder that a command writes to. Leaving the context gives it up."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.is_claimed = False
        self._earlier: Results | None = None
        self._failures: dict[tuple[str, ...], Check] = {}

    def claim(self) -> None:
        """Locks the folder, and withdraws the reports in it. Saved cases stay, and failures go to replaced.json."""
        if self.is_claimed:
            return
        self.enter_context(locked(self.path))
        self.is_claimed = True
        self.callback(setattr, self, "is_claimed", False)
        self._earlier = _read_if_possible(self.path / RESULTS)
        for results in filter(None, [_read_if_possible(self.path / REPLACED), self._earlier]):
            self._failures |= {check.identity: check for check in results.checks if check.verdict == "fail"}
        self._save_failures()
        # Files of these names that are not the suite's are left alone until there is something to report.
        if self._earlier or all((self.path / name).is_file() for name in _PAGES):
            self._withdraw()

    def claim_if_present(self) -> None:
        """Claims the folder only if it exists. A command that is then refused should leave no new folder."""
        if os.path.isdir(self.path):
            self.claim()

    def settle(self, results: Results) -> str | None:
        """Takes note of the last results that were written. Gives a warning if they replaced other work."""
        earlier = self._earlier
        repeated = set()
        if earlier is None or _extent(earlier) == _extent(results):
            for check in results.checks:
                repeated.add(check.identity)
                if check.reason is None:
                    self._failures.pop(check.identity, None)
        self._save_failures()
        if earlier is None:
            return None
        lost = [check for check in earlier.checks if check.identity not in repeated and check.verdict != "not_run"]
        return self._warning(lost) if lost else None

    def _warning(self, lost: list[Check]) -> str:
        names = [" ".join([check.operator, check.implementation, *check.only]) for check in lost[:_MOST_NAMED]]
        if len(lost) > _MOST_NAMED:
            names.append(f"and {len(lost) - _MOST_NAMED} more")
        sentences = [f"warning: this run replaced an earlier run's results in {self.path}: {', '.join(names)}."]
        if any(check.verdict == "fail" for check in lost):
            sentences.append(f"Its failures are kept in {self.path / REPLACED}.")
        sentences.append("To keep both, give each run its own folder, and merge them with `report`.")
        return " ".join(sentences)

    def _withdraw(self) -> None:
        """Replaces the reports with ones that say that the run has not started."""
        with writing_to(self.path):
            # Removing comes first, since it works on a full disk too.
            for name in (*_PAGES, RESULTS):
                (self.path / name).unlink(missing_ok=True)
            write_reports(Results(checks=[], created=now(), incomplete=_NOT_STARTED), self.path)

    def _save_failures(self) -> None:
        """Writes replaced.json, or removes it if no earlier failure is left."""
        path = self.path / REPLACED
        with contextlib.suppress(OSError):
            if self._failures:
                kept = Results(checks=list(self._failures.values()), created=now(), incomplete=_ONLY_FAILURES)
                replace_file(path, as_json(kept))
            elif (earlier := _read_if_possible(path)) and earlier.incomplete == _ONLY_FAILURES:
                path.unlink()
