"""The known-failure file that a run proposes for its new findings."""

from pathlib import Path

from ascend_conformance._config.known import FORMAT
from ascend_conformance._config.toml import read_text
from ascend_reports import Results
from ascend_reports.internal import printable, ranked_findings, replace_file

PROPOSED_ENTRIES = "proposed-known.toml"
_HEADING = f"""\
# These entries excuse the findings of the last run. Keep those that you accept, and give each a reason.
# The next run replaces this file, unless it is that run's known-failure file.
format = {FORMAT}"""


def write_proposed_entries(results: Results, folder: Path, in_use: Path | None) -> None:
    """Writes the file, or removes it if no finding is new. If it is the run's own known-failure file, it only grows."""
    path = folder / PROPOSED_ENTRIES
    is_in_use = in_use is not None and in_use.resolve() == path.resolve()
    entries = [printable(finding.known_entry) for _, finding in ranked_findings(results) if finding.known_entry]
    if entries:
        start = read_text(path).rstrip() if is_in_use else _HEADING
        replace_file(path, "\n\n".join([start, *dict.fromkeys(entries)]) + "\n")
    elif not is_in_use:
        path.unlink(missing_ok=True)
