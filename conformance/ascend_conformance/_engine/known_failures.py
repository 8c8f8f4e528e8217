"""Applies known-failure entries to symptoms, and writes the entry that would excuse a fault."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ascend_conformance._engine.grouping import FailureGroup
from ascend_conformance._errors import UsageError
from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import Case
from ascend_conformance._model.domain import Domain
from ascend_conformance._model.observation import UNPLACED_KINDS, Observation, Signature
from ascend_conformance._model.plan import Job, KnownFailureEntry
from ascend_reports.text import printable

_PROBES = 10


@dataclass
class KnownFailure:
    """An entry, and how it has fared."""

    known: KnownFailureEntry
    region: Domain
    cases: int = 0
    failing: int = 0
    observed: dict[Signature, dict[Case, Observation]] = field(default_factory=dict)

    @classmethod
    def of(cls, known: KnownFailureEntry, space: Space) -> "KnownFailure":
        try:
            return cls(known, Domain.of(space.operator.axes, known.region))
        except UsageError as error:
            raise UsageError(f"{known.place}: {error}") from None

    def covers(self, case: Case, observation: Observation) -> bool:
        return self.known.matches(observation) and case.axes in self.region

    @property
    def kills_the_child(self) -> bool:
        return any(key[0] in UNPLACED_KINDS for key in self.observed)

    def probes(self, space: Space) -> list[Case]:
        """Cases in the region, which a run might otherwise never enter; the first is its simplest."""
        try:
            inside = Space.of(space.operator, [*space.domain.clauses, *self.known.region], space.domain.absent)
        except UsageError:
            return []
        cases = [inside.nearest({}), *inside.edge_cases()[:_PROBES]]
        return [case for case in cases if case is not None and case.axes in self.region and case.axes in space.domain]


def known_at(known_failures: Sequence[KnownFailure], case: Case) -> list[KnownFailureEntry]:
    """Gives the entries whose region has the case."""
    return [known_failure.known for known_failure in known_failures if case.axes in known_failure.region]


def unmatched(
    known_failures: Sequence[KnownFailure], case: Case, observations: Sequence[Observation]
) -> list[Observation]:
    return [
        observation
        for observation in observations
        if not any(known_failure.covers(case, observation) for known_failure in known_failures)
    ]


def _region(space: Space, fault: FailureGroup) -> Iterator[str]:
    """What all the fault's cases have in common with its smallest, and is not plain."""
    for axis in (axis for axis in space.operator.axes if axis.name in fault.case.axes):
        seen = {case.axes.get(axis.name) for case in (fault.case, *fault.cases)}
        if None in seen or axis.name in space.domain.equal:
            continue
        if isinstance(axis, Choice):
            if space.domain.choices(axis)[0] not in seen:
                alike = {value for each in seen for value in axis.group_of(each)}
                yield f"{axis.name}={','.join(value for value in axis.values if value in alike)}"
        elif seen == {0}:
            yield f"{axis.name}=0"
        elif (least := min(map(int, map(str, seen)))) > (space.domain.nearest_size(axis, 1) or 1):
            yield f"{axis.name}={least}.."


def entry_for(job: Job, space: Space, fault: FailureGroup) -> str:
    observations = [fault.observation, *fault.also]
    kinds = list(dict.fromkeys(observation.kind for observation in observations))
    results = list(dict.fromkeys(observation.result for observation in observations if observation.result))
    fields = {
        "operator": job.declaration or job.operator,
        "implementation": job.implementation,
        "kind": kinds[0] if len(kinds) == 1 else kinds,
        # An invalid input is made from whichever case was taken first, so its axes mean nothing.
        "where": "" if fault.case.invalid else " ".join(_region(space, fault)),
        **({"line": line} if (line := fault.observation.source_line) else {}),
        **({"result": results[0] if len(results) == 1 else results} if results else {}),
        "reason": textwrap.shorten(printable(fault.observation.message), 100, placeholder=" …"),
        "link": "",
    }
    # JSON's strings are TOML's too.
    return "\n".join(
        ["[[known]]", *(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items())]
    )
