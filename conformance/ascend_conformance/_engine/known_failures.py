"""Matches observations against known failures."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ascend_conformance._errors import UsageError
from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Case
from ascend_conformance._model.domain import Domain
from ascend_conformance._model.observation import Observation
from ascend_conformance._model.plan import KnownFailureEntry
from ascend_reports.internal import Signature, kind_named

_MOST_PROBES = 10


@dataclass
class KnownFailure:
    """An entry of the known-failure file, and what it has matched in this check."""

    entry: KnownFailureEntry
    region: Domain
    cases: int = 0  # that ran in its region
    failing: int = 0  # of those, the ones that showed it
    observed: dict[Signature, dict[Case, Observation]] = field(default_factory=dict)

    @classmethod
    def of(cls, entry: KnownFailureEntry, space: Space) -> "KnownFailure":
        try:
            return cls(entry, Domain.of(space.operator.axes, entry.region))
        except UsageError as error:
            raise UsageError(f"{entry.place}: {error}") from None

    def covers(self, case: Case, observation: Observation) -> bool:
        return self.entry.matches(observation) and case.axes in self.region

    @property
    def kills_process(self) -> bool:
        """True if it has matched a crash or a hang."""
        return any(kind_named(signature.kind).kills_process for signature in self.observed)

    def probes(self, space: Space) -> list[Case]:
        """Gives a few cases in the region, which a run might otherwise never enter. The first is the simplest."""
        try:
            inside = Space.of(
                space.operator, [*space.domain.clauses, *self.entry.region], space.domain.unsupported_options
            )
        except UsageError:
            return []
        cases = [inside.closest_valid_case({}), *inside.edge_cases()[:_MOST_PROBES]]
        return [case for case in cases if case is not None and case.axes in self.region and case.axes in space.domain]


def known_at(known_failures: Sequence[KnownFailure], case: Case) -> list[KnownFailureEntry]:
    """Gives the entries whose region has the case."""
    return [known_failure.entry for known_failure in known_failures if case.axes in known_failure.region]


def unmatched(
    known_failures: Sequence[KnownFailure], case: Case, observations: Sequence[Observation]
) -> list[Observation]:
    """Gives the observations of a case that no known failure covers."""
    return [
        observation
        for observation in observations
        if not any(known_failure.covers(case, observation) for known_failure in known_failures)
    ]
