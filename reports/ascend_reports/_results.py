"""The `results.json` format. Fields may be added, with a default; none may be removed or change its meaning."""

import os
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

FORMAT = 1
MAX_BYTES = 512 << 20
Verdict = Literal["pass", "fail", "known", "inconclusive", "not_run"]


class Excerpt(Struct, frozen=True):
    """Source lines around a location, kept so that a report can be made on another machine."""

    location: str
    first_line: int
    marked_line: int
    lines: list[str]


class Finding(Struct, kw_only=True):
    kind: str
    severity: Literal["error", "warning"]
    message: str
    location: str | None = None
    other_location: str | None = None
    program: tuple[int, int, int] | None = None
    argument: str | None = None
    index: tuple[int, ...] | None = None
    also: list[str] = []  # other symptoms of the same fault
    suggestion: str | None = None
    occurrences: int = 1
    case: dict[str, Any] | None = None
    case_summary: str | None = None
    replay: str | None = None
    excerpts: list[Excerpt] = []


class Precision(Struct, kw_only=True):
    """One result's errors as multiples of those of plain operators, pooled over the cases with one input dtype."""

    result: str
    dtype: str
    mare: float
    mere: float
    rmse: float
    small_values: float
    grade: Literal["L2", "L1", "L0", "none"]


class Score(Struct, frozen=True):
    """The mean of a figure that an order is judged by, beside that of the identity."""

    name: str
    mean: float
    identity: float
    cases: int


class Check(Struct, kw_only=True):
    operator: str
    implementation: str
    target: str
    verdict: Verdict
    cases: int = 0
    findings: list[Finding] = []
    reason: str | None = None
    is_setup_error: bool = False
    device: str | None = None
    versions: dict[str, str] = {}
    domain: list[str] = []
    trivial_cases: int = 0
    declined: dict[str, int] = {}
    launches: int | None = None
    bound_used: float | None = None
    precision: list[Precision] = []
    scores: list[Score] = []
    notes: list[str] = []
    not_checked: list[str] = []
    lines_never_run: list[str] = []
    branches_never_taken: list[str] = []
    seconds: float = 0.0

    @property
    def where(self) -> str:
        return self.device or self.target


class Results(Struct, kw_only=True):
    format: int = FORMAT
    checks: list[Check]
    created: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict:
        """A run passes only if something passed and nothing was left undecided."""
        verdicts = {check.verdict for check in self.checks}
        if "fail" in verdicts:
            return "fail"
        if not verdicts - {"not_run"}:
            return "not_run"
        return "inconclusive" if verdicts & {"inconclusive", "not_run"} else "pass"


class ResultsError(ValueError):
    """A file is not results that this release can read."""


class _Header(Struct):
    format: int


def read_results(path: str | os.PathLike[str]) -> Results:
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise ResultsError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
        text = Path(path).read_text(encoding="utf-8-sig")
        if (version := msgspec.json.decode(text, type=_Header).format) != FORMAT:
            raise ResultsError(f"{path} has format {version}, and this release reads format {FORMAT}: upgrade it")
        return msgspec.json.decode(text, type=Results)
    except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise ResultsError(f"{path} is not a readable results file: {error}") from None
