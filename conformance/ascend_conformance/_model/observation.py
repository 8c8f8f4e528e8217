"""What one case shows of a fault."""

import linecache
from typing import Literal

import msgspec

from ascend_reports import Comparison
from ascend_reports.text import printable

KINDS = """
    wrong-value wrong-shape wrong-dtype wrong-type unwritten-result input-modified out-of-bounds exception crash hang
    broken-law unstable-bits reduced-precision missing-refusal undefined-value race offset-overflow grid-limit
    endless-loop assertion compile-error on-chip-overflow masked-lane-out-of-bounds masked-store-overlap
    inexact-division empty-grid autotune-mismatch swallowed-error autotune-side-effect compiler-rejection
    on-chip-retry changed-global
""".split()  # noqa: SIM905
_RESULT_KINDS = (
    "wrong-value",
    "wrong-shape",
    "wrong-dtype",
    "wrong-type",
    "unwritten-result",
    "broken-law",
    "unstable-bits",
    "reduced-precision",
)
# Their location is wherever the process happened to be.
UNPLACED_KINDS = ("crash", "hang")
NO_REFUSAL = "no exception for an invalid input: "
Signature = tuple[str, str | None, str]


class Observation(msgspec.Struct, kw_only=True, frozen=True):
    kind: str
    message: str
    severity: Literal["error", "warning"] = "error"
    location: str | None = None
    other_location: str | None = None
    program: tuple[int, int, int] | None = None
    argument: str | None = None
    index: tuple[int, ...] | None = None
    variety: str = ""  # tells apart symptoms of one kind at one location, such as NaN and a wrong number
    is_refusal: bool = False  # an exception that the implementation raised on purpose
    comparison: Comparison | None = None

    @property
    def key(self) -> Signature:
        return self.kind, self.location, self.variety

    @property
    def result(self) -> str | None:
        """The name of the result at fault, if the judge found the fault in one."""
        return self.argument if self.kind in _RESULT_KINDS else None

    @property
    def source_line(self) -> str | None:
        """The text of the line at fault."""
        if self.location is None or self.kind in UNPLACED_KINDS:
            return None
        file, _, number = self.location.rpartition(":")
        return printable(linecache.getline(file, int(number)).strip())


def missing_refusal(inputs: str) -> Observation:
    return Observation(kind="missing-refusal", severity="warning", message=NO_REFUSAL + inputs)
