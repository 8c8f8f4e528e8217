"""The `report` and `diff` commands, which only read results and import no torch."""

import itertools
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ascend_conformance._cli import summary, terminal
from ascend_conformance._cli.exit_codes import exit_code
from ascend_conformance._errors import UsageError
from ascend_conformance._options import DEFAULT_OUT, FAILED, PASSED
from ascend_conformance._output.case_store import case_path, script_path, store_case
from ascend_conformance._output.folder import RESULTS, FolderBusy, ReportFolder, locked, writing_to
from ascend_reports import Check, Finding, Results, ResultsError, read_results, write_reports
from ascend_reports.internal import ReplayCommand, compare, conclusion, merge_results, render_changes, write_pages

_MOST_PRINTED = 100


def _file(path: Path) -> Path:
    return path / RESULTS if path.is_dir() else path


def _read(path: Path) -> Results:
    try:
        return read_results(_file(path))
    except ResultsError as error:
        raise UsageError(str(error)) from None


def _gather_cases(results: Results, sources: Sequence[Path], out: Path) -> None:
    """Brings each finding's case and script into `out`, and points the finding at them."""
    for check in results.checks:
        for finding in check.findings:
            if not finding.case:
                continue
            case_file = case_path(out, check, finding)
            if not case_file.exists():
                store_case(out, check, finding)
            if command := ReplayCommand.parse(finding.replay):
                finding.replay = str(ReplayCommand(str(case_file), command.options))
            if finding.script:
                _gather_script(check, finding, sources, out)


def _gather_script(check: Check, finding: Finding, sources: Sequence[Path], out: Path) -> None:
    """Copies a finding's script and tensors from the first folder that has them."""
    script = script_path(out, check, finding)
    for folder in sources:
        source = script_path(folder, check, finding)
        if source.with_suffix(".safetensors").is_file():
            if not script.exists():
                shutil.copyfile(source, script)
                shutil.copyfile(source.with_suffix(".safetensors"), script.with_suffix(".safetensors"))
            finding.script = str(script)
            return


def _merged(files: Sequence[Path]) -> Results:
    return merge_results([_read(file) for file in files])


def _report_beside(file: Path, out: Path) -> Results:
    """Writes the pages beside one results file. It leaves results.json alone, which may be another run's."""
    results = _merged([file])
    try:
        with locked(out), writing_to(out):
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
    """Merges results files, and writes all the reports into another folder."""
    with ReportFolder(out) as folder:
        # Claiming rewrites replaced.json, which may be among the files. It is due even if a file cannot be read.
        try:
            results = _merged(files)
        finally:
            folder.claim_if_present()
        folder.claim()
        with writing_to(out):
            _gather_cases(results, [file.parent for file in files], out)
            write_reports(results, out)
        if warning := folder.settle(results):
            terminal.print_stderr(warning)
    return results


def _is_same_file(first: Path, second: Path) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)


def report_command(paths: Sequence[Path], out: Path | None) -> int:
    """Builds the reports from stored results, and gives the exit code of those results."""
    given = [_file(path) for path in paths or [out or Path(DEFAULT_OUT)]]
    files = list({os.path.realpath(file): file for file in given}.values())
    if out is None:
        out = files[0].parent if len(files) == 1 else Path(DEFAULT_OUT)
    is_an_input = any(_is_same_file(file, out / RESULTS) for file in files)
    if is_an_input and len(files) > 1:
        raise UsageError(f"the merged results would replace {out / RESULTS}; choose another --out")
    if len(files) == 1 and (is_an_input or _is_same_file(out, files[0].parent)):
        results = _report_beside(files[0], out)
    else:
        results = _report_into(files, out)
    summary.headline(results, out / "index.html")
    return exit_code(results)


def diff_command(old: Path, new: Path, markdown: Path | None) -> int:
    """Prints what changed between two results. The exit code is 1 if there is a regression."""
    changes = compare(merge_results([_read(old)]), merge_results([_read(new)]))
    for heading, group in itertools.groupby(changes, lambda change: change.heading):
        terminal.print_stdout(f"{heading}:")
        for change in itertools.islice(group, _MOST_PRINTED):
            lead = "REGRESSION in " if change.is_regression else ""
            terminal.print_stdout(f"  {lead}{change.check}\n      {change.text}")
        if more := sum(1 for _ in group):
            terminal.print_stdout(f"  and {more:,} more")
    terminal.print_stdout(conclusion(changes))
    if markdown:
        try:
            markdown.write_text(render_changes(changes), encoding="utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {markdown}: {error.strerror}") from None
    return FAILED if any(change.is_regression for change in changes) else PASSED
