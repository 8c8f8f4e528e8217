"""The `results.json` format. Fields may be added, with a default; none may be removed or change its meaning."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Struct, field

from ascend_reports._kinds import Severity

FORMAT = 1
MAX_BYTES = 512 << 20
# Results put this before the name of a user's operator if a built-in one has that name too.
OWN_PREFIX = "own."
Verdict = Literal["pass", "fail", "known", "inconclusive", "not_run"]
WORST_FIRST: list[Verdict] = ["fail", "inconclusive", "not_run", "known", "pass"]
# `no_kernel` is a test that passed, but launched no kernel.
Outcome = Literal["pass", "no_kernel", "known", "fail", "inconclusive", "skipped"]
WORST_OUTCOME_FIRST: list[Outcome] = ["fail", "inconclusive", "known", "no_kernel", "pass", "skipped"]
InputClass = Literal["ordinary", "edge", "huge", "exotic", "invalid"]
GRADES = ["none", "L0", "L1", "L2"]
LEVELS = [
    "exact, or nearly",
    "within the tight bound",
    "within the loose bound",
    "wrong",
    "far off",
    "NaN or unwritten",
]


class Excerpt(Struct, frozen=True):
    """Source lines around a location, kept so that a report can be made on another machine."""

    location: str
    first_line: int
    marked_line: int
    lines: list[str]

    @property
    def marked_text(self) -> str:
        """The line at the location, without its indentation. It is empty if the excerpt lacks that line."""
        index = self.marked_line - self.first_line
        return self.lines[index].strip() if 0 <= index < len(self.lines) else ""


class Sample(Struct, frozen=True, array_like=True):
    """One element of a result, beside what was expected."""

    index: tuple[int, ...]
    expected: str
    actual: str
    allowed: str
    is_wrong: bool


class Comparison(Struct, kw_only=True):
    """A result beside what was expected: a few elements, and a map of the error over two axes."""

    result: str
    shape: list[int]
    case_summary: str = ""
    samples: list[Sample] = []
    spans: list[tuple[int, int]] = []  # on each axis, the first and last index at fault
    axes: tuple[int | None, int | None] = (None, None)  # of the map's rows and columns
    steps: tuple[int, int] = (1, 1)  # the indices that share a cell, which shows the worst of them
    cells: list[str] = []  # a digit for each: the number of its entry in LEVELS
    axis_names: list[str] = []  # of the result, with an empty name where it is not known


class Finding(Struct, kw_only=True):
    """One bug of an implementation, with the smallest case that shows it."""

    kind: str
    severity: Severity
    message: str
    location: str | None = None
    other_location: str | None = None
    program: tuple[int, int, int] | None = None
    argument: str | None = None
    index: tuple[int, ...] | None = None
    also: list[str] = []  # other ways in which the same bug shows
    suggestion: str | None = None
    occurrences: int = 1
    case: dict[str, Any] | None = None
    case_summary: str | None = None
    replay: str | None = None
    excerpts: list[Excerpt] = []
    variety: str | None = None  # tells apart findings of one kind at one place
    trigger: list[str] | None = None  # what is unusual in its case, once that is shrunk
    comparisons: list[Comparison] = []
    script: str | None = None
    known: str | None = None  # the reason in the known-failure entry that matches it
    link: str | None = None
    known_entry: str | None = None  # an entry that would mark it as a known failure
    tests: list[str] = []  # under --npu-sim, the ids of the tests that show it
    input_class: str | None = None  # how ordinary its case is: an `InputClass`, or one of a later release

    @property
    def source_line(self) -> str | None:
        """The text of the line at its location."""
        for excerpt in self.excerpts:
            if excerpt.location == self.location:
                return excerpt.marked_text
        return None

    @property
    def axes(self) -> dict[str, object]:
        """The axes of its case. Stored results may lack them."""
        axes = (self.case or {}).get("axes")
        return axes if isinstance(axes, dict) else {}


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


class DtypeCounts(Struct, kw_only=True):
    """What the cases with one input dtype came to."""

    cases: int = 0
    failing: int = 0
    excused: int = 0
    bound_used: float | None = None


class KnownEntry(Struct, kw_only=True):
    """How many cases an entry of the known-failure file covered, and how many of them failed."""

    place: str
    reason: str
    cases: int = 0  # in its region
    failing: int = 0


class PassingDomain(Struct, frozen=True):
    """A part of a failed check's domain in which no case failed."""

    only: list[str]  # the clauses that state it
    cases: int  # that were judged in it


class ProjectTest(Struct, kw_only=True):
    """What one of a project's own tests came to under `pytest --npu-sim`."""

    id: str  # pytest's node id
    outcome: Outcome
    launches: int = 0
    seconds: float = 0.0
    reason: str | None = None  # why it failed, or was not judged


class Check(Struct, kw_only=True):
    """The result of checking one implementation of one operator on one target.

    A run of a project's own tests is one check too. It has `tests`, and each test is one of its cases.
    """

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
    only: list[str] = []  # the part of `domain` that the run asked for
    kept_cases: int = 0
    dtypes: dict[str, DtypeCounts] = {}
    bound_shares: list[int] = []  # cases by the tenth of the tight bound that they used; the last are past it
    reached: dict[str, dict[str, int]] = {}  # cases by axis and by value, or by the kind of a size
    largest: dict[str, int] = {}
    laws: dict[str, int] = {}
    covered: dict[str, list[str]] = {}  # by file, the lines and branches that ran
    specialisations: dict[str, bool] = {}  # whether Huawei's compiler planned each one's on-chip memory
    on_chip_bytes: dict[str, int] = {}  # by kernel, the most of the unified buffer that a plan takes
    on_chip_limit: int | None = None
    known: list[KnownEntry] = []
    cases_without_launch: int = 0  # of the judged cases, on the simulator
    cases_stopped: dict[str, int] = {}  # not judged, by the known-failure entry whose fault stopped them
    cases_too_wide: int = 0  # not judged, since the error bound could not reject a wrong result
    elements: int = 0  # of the results that were compared
    unjudged_elements: int = 0  # those among them whose bound could reject nothing
    was_all_declined: bool | None = None  # whether that is why it did not run; None in older results
    tests: list[ProjectTest] = []
    family: str | None = None  # of a built-in operator
    ran_on_host: bool = False  # the operator's tensors stay on the host CPU, whatever the target
    passing_domain: PassingDomain | None = None  # if it failed only on unusual inputs

    @property
    def has_passed(self) -> bool:
        return self.verdict in ("pass", "known")

    @property
    def where(self) -> str:
        return self.device or self.target

    @property
    def devices(self) -> list[str]:
        """The devices that its parts ran on."""
        return self.device.split("; ") if self.device else []

    @property
    def identity(self) -> tuple[str, ...]:
        """What the parts of one check have in common."""
        return self.operator, self.implementation, self.target, *self.only


class Results(Struct, kw_only=True):
    """All the checks of one run."""

    format: int = FORMAT
    checks: list[Check]
    created: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    incomplete: str | None = None  # why the run did not do all that it was asked to
    required: list[str] = []  # operators and implementations that were asked for by name
    sources: dict[str, dict[int, str]] = {}  # the text of the kernels that ran, by file and line

    @property
    def verdict(self) -> Verdict:
        """The verdict of the whole run. It passes only if something passed and nothing is inconclusive."""
        verdicts = {check.verdict for check in self.checks}
        if "fail" in verdicts:
            return "fail"
        if not verdicts - {"not_run"}:
            return "not_run"
        return "inconclusive" if verdicts & {"inconclusive", "not_run"} or self.incomplete else "pass"


class ResultsError(ValueError):
    """A file is not results that this release can read."""


class _Header(Struct):
    format: Annotated[int, msgspec.Meta(ge=1)]


def read_results(path: str | os.PathLike[str]) -> Results:
    """Reads a results file, or raises `ResultsError`."""
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise ResultsError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
        with open(path, "rb") as file:
            text = file.read(MAX_BYTES).decode("utf-8-sig")
        if (version := msgspec.json.decode(text, type=_Header).format) > FORMAT:
            raise ResultsError(f"{path} has format {version}, and this release reads format {FORMAT}: upgrade it")
        return msgspec.json.decode(text, type=Results)
    except (OSError, UnicodeDecodeError, RecursionError, msgspec.DecodeError) as error:
        raise ResultsError(f"{path} is not a readable results file: {error}") from None
