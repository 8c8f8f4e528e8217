"""The `report` and `diff` commands, which only read results and import no torch."""

import contextlib
import itertools
import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from ascend_conformance._cli import terminal
from ascend_conformance._cli.exit_codes import exit_code
from ascend_conformance._errors import UsageError
from ascend_conformance._options import DEFAULT_OUT
from ascend_conformance._records.kept import case_path, script_path, store_case
from ascend_reports import Results, ResultsError, read_results
from ascend_reports._diff import compare, conclusion
from ascend_reports._folder import write_pages, write_reports
from ascend_reports._markdown import render_changes
from ascend_reports._merge import merge_results

_MOST_PRINTED = 100


def _file(path: Path) -> Path:
    return path / "results.json" if path.is_dir() else path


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


def report_command(paths: Sequence[Path], out: Path | None) -> int:
    files = list({os.path.realpath(file): file for file in map(_file, paths or [out or Path(DEFAULT_OUT)])}.values())
    results = merge_results([_read(file) for file in files])
    out = out or (files[0].parent if len(files) == 1 else Path(DEFAULT_OUT))
    is_an_input = os.path.realpath(out / "results.json") in map(os.path.realpath, files)
    if is_an_input and len(files) > 1:
        raise UsageError(f"the merged results would replace {out / 'results.json'}; choose another --out")
    try:
        out.mkdir(parents=True, exist_ok=True)
        _gather_cases(results, [file.parent for file in files], out)
        is_beside = len(files) == 1 and out.samefile(files[0].parent)  # where other results may lie too
        page = (write_pages if is_an_input or is_beside else write_reports)(results, out)
    except OSError as error:
        raise UsageError(f"cannot write reports to {out}: {error.strerror}") from None
    terminal.headline(results, page)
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
