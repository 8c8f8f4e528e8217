"""Ranks findings, so that a fault that every caller meets comes before one that needs an exotic input."""

from ascend_reports._results import Check, Finding, InputClass, Results

# The most ordinary first.
INPUT_CLASSES: dict[InputClass, str] = {
    "ordinary": "ordinary inputs",
    "edge": "edge sizes or common views",
    "huge": "huge offsets",
    "exotic": "exotic strides",
    "invalid": "invalid inputs",
}
_RANKS: dict[str | None, int] = {name: rank for rank, name in enumerate(INPUT_CLASSES)}


def inputs_of(finding: Finding) -> str:
    """Names the class of the inputs that a finding needs. The name is empty if the class is not known."""
    return next((words for name, words in INPUT_CLASSES.items() if name == finding.input_class), "")


def rank_of(finding: Finding) -> tuple[bool, bool, int]:
    """Orders findings: new ones before known ones, errors before warnings, and then by their inputs."""
    return finding.known is not None, finding.severity != "error", _RANKS.get(finding.input_class, 0)


def ranked_findings(results: Results) -> list[tuple[Check, Finding]]:
    """Lists the findings of all checks in the order of the index. The first has the number 1."""
    pairs = [(check, finding) for check in results.checks for finding in check.findings]
    return sorted(pairs, key=lambda pair: rank_of(pair[1]))
