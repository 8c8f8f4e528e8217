"""The `report` and `diff` commands, which only read results and import no torch."""

import contextlib
import itertools
import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from ascend_conformance._cli import terminal
from ascend_conformance._cli.exit_codes import exit_code
from ascend_conformance._errors import UsageError
from ascend_conformance._options import DEFAULT_OUT
from ascend_conformance._output.case_store import case_path, script_path, store_case
from ascend_conformance._output.folder import RESULTS, FolderBusy, ReportFolder, locked
from ascend_reports import Results, ResultsError, merge_results, read_results, write_reports
from ascend_reports.diff import compare, conclusion, render_changes
from ascend_reports.files import write_pages

_MOST_PRINTED = 100


def _file(path: Path) -> Path:
    return path / RESULTS if path.is_dir() else path


def _read(path: Path) -> Results:
    try:
        return read_results(_file(path))
    except ResultsError as error:
        raise UsageError(str(error)) from None


def _gather_cases(results: Results, sources: Sequence[Path], out: Path) -> None:
    """Brings each finding's case and script along, and points its commands at them."""
    for check in results.checks:
        for finding in (finding for finding in check.findings if finding.case):
            if not (case := case_path(out, check, finding)).exists():
                store_case(out, check, finding)
            with contextlib.suppress(ValueError):
                words = shlex.split(finding.replay or "")
                finding.replay = shlex.join([*words[:2], str(case), *words[3:]]) if len(words) > 2 else finding.replay
            script = script_path(out, check, finding)
            found = (script_path(folder, check, finding) for folder in sources if finding.script)
            if source := next((path for path in found if path.with_suffix(".safetensors").is_file()), None):
                for suffix in (".py", ".safetensors") if not script.exists() else ():
                    shutil.copyfile(source.with_suffix(suffix), script.with_suffix(suffix))
                finding.script = str(script)


def _merged(files: Sequence[Path]) -> Results:
    runs = [_read(file) for file in files]
    results = merge_results(runs)
    gaps = [results.incomplete, *_unlike_shards(runs)]
    results.incomplete = "; ".join(filter(None, gaps)) or None
    return results


def _unlike_shards(runs: Sequence[Results]) -> Iterator[str]:
    """A seed gives other cases under another version, so such shards do not add up to the run that was asked for."""
    for package in ("ascend-conformance", "hypothesis"):
        by_plan: dict[str, set[str]] = {}
        for run in runs:
            if "shard" in run.settings and package in run.versions:
                by_plan.setdefault(str(run.settings.get("plan")), set()).add(run.versions[package])
        for versions in by_plan.values():
            if len(versions) > 1:
                listed = " and ".join(sorted(versions))
                yield f"the shards ran with {package} {listed}, which draw different cases; run them with one version"


@contextlib.contextmanager
def _writing_to(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write reports to {out}: {error.strerror}") from None


def _report_beside(file: Path, out: Path) -> Results:
    """Writes only the pages, since other results may lie in that folder too."""
    results = _merged([file])
    try:
        with locked(out), _writing_to(out):
            # A run may have ended while this waited for the lock.
            results = _merged([file])
            _gather_cases(results, [file.parent], out)
            write_pages(results, out)
    except FolderBusy:
        # A run that is still going keeps its own pages up to date.
        if not _is_same_file(file, out / RESULTS):
            raise
    return results


def _report_into(files: Sequence[Path], out: Path) -> Results:
    with ReportFolder(out) as folder:
        # Claiming rewrites replaced.json, which may be among the files. It is due even if a file cannot be read.
        try:
            results = _merged(files)
        finally:
            folder.claim_if_present()
        folder.claim()
        with _writing_to(out):
            _gather_cases(results, [file.parent for file in files], out)
            write_reports(results, out)
        if warning := folder.settle(results):
            terminal.say(warning)
    return results


def _is_same_file(first: Path, second: Path) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)


def report_command(paths: Sequence[Path], out: Path | None) -> int:
    files = list({os.path.realpath(file): file for file in map(_file, paths or [out or Path(DEFAULT_OUT)])}.values())
    out = out or (files[0].parent if len(files) == 1 else Path(DEFAULT_OUT))
    is_an_input = any(_is_same_file(file, out / RESULTS) for file in files)
    if is_an_input and len(files) > 1:
        raise UsageError(f"the merged results would replace {out / RESULTS}; choose another --out")
    if len(files) == 1 and (is_an_input or _is_same_file(out, files[0].parent)):
        results = _report_beside(files[0], out)
    else:
        results = _report_into(files, out)
    terminal.headline(results, out / "index.html")
    return exit_code(results)


def diff_command(old: Path, new: Path, markdown: Path | None) -> int:
    changes = compare(*(merge_results([_read(path)]) for path in (old, new)))
    for heading, group in itertools.groupby(changes, lambda change: change.heading):
        terminal.tell(f"{heading}:")
        for change in itertools.islice(group, _MOST_PRINTED):
            terminal.tell(f"  {'REGRESSION in ' * change.is_regression}{change.check}\n      {change.text}")
        if more := sum(1 for _ in group):
            terminal.tell(f"  and {more:,} more")
    terminal.tell(conclusion(changes))
    if markdown:
        try:
            markdown.write_text(render_changes(changes), encoding="utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {markdown}: {error.strerror}") from None
    return int(any(change.is_regression for change in changes))
