"""What one case shows of a bug. A check groups observations into findings."""

import msgspec

from ascend_conformance._model.source import excerpts_at, statement_at
from ascend_reports import Comparison, Finding, Severity
from ascend_reports.internal import KINDS, Kind, Signature

MISSING_REFUSAL = "missing-refusal"


class Observation(msgspec.Struct, kw_only=True, frozen=True):
    """One thing that was wrong in one case."""

    kind: str  # a key of `KINDS`
    message: str
    own_severity: Severity | None = None  # needed only where it may differ from that of its kind
    location: str | None = None  # as FILE:LINE
    other_location: str | None = None
    program: tuple[int, int, int] | None = None
    argument: str | None = None
    index: tuple[int, ...] | None = None
    variety: str = ""  # tells apart observations of one kind at one location, such as NaN and a wrong number
    is_refusal: bool = False  # an exception that the implementation raised on purpose
    invalid_inputs: tuple[str, ...] = ()  # for a missing refusal, what was accepted
    comparison: Comparison | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"`{self.kind}` is no kind of finding. Add a row for it to `KINDS`.")

    @property
    def severity(self) -> Severity:
        return self.own_severity or self.properties.severity

    @property
    def signature(self) -> Signature:
        return Signature(self.kind, self.location, self.variety)

    @property
    def properties(self) -> Kind:
        """What is true of every observation of its kind."""
        return KINDS[self.kind]

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    @property
    def result(self) -> str | None:
        """The name of the wrong result, if it is about one."""
        return self.argument if self.properties.is_about_result else None

    @property
    def faulty_location(self) -> str | None:
        """The location, unless it is only where the process happened to be."""
        return self.location if self.properties.has_faulty_line else None

    @property
    def source_line(self) -> str | None:
        """The text of the statement at fault."""
        return statement_at(self.faulty_location) if self.faulty_location else None

    def as_finding(self) -> Finding:
        """Starts a finding with what this one case shows."""
        return Finding(
            kind=self.kind,
            severity=self.severity,
            message=self.message,
            location=self.location,
            other_location=self.other_location,
            program=self.program,
            argument=self.argument,
            index=self.index,
            variety=self.variety,
            excerpts=excerpts_at(self.location, self.other_location),
        )


def missing_refusal(*invalid_inputs: str) -> Observation:
    """Makes the observation that the implementation raised no exception for these inputs."""
    return Observation(
        kind=MISSING_REFUSAL,
        message=f"no exception for an invalid input: {'; '.join(invalid_inputs)}",
        invalid_inputs=invalid_inputs,
    )
