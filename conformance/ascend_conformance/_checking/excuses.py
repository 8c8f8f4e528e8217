"""Applies known-failure entries to symptoms, and writes the entry that would excuse a fault."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ascend_conformance._cases.axes import Choice
from ascend_conformance._cases.case import Case
from ascend_conformance._cases.domain import Domain
from ascend_conformance._cases.space import Space
from ascend_conformance._checking.triage import Fault
from ascend_conformance._errors import UsageError
from ascend_conformance._judging.symptom import UNPLACED_KINDS, Symptom, SymptomKey
from ascend_conformance._plan import Job, Known
from ascend_reports._text import printable

_PROBES = 10


@dataclass
class Excuse:
    """An entry, and how it has fared."""

    known: Known
    region: Domain
    cases: int = 0
    failing: int = 0
    sightings: dict[SymptomKey, dict[Case, Symptom]] = field(default_factory=dict)

    @classmethod
    def of(cls, known: Known, space: Space) -> "Excuse":
        try:
            return cls(known, Domain.of(space.operator.axes, known.region))
        except UsageError as error:
            raise UsageError(f"{known.place}: {error}") from None

    def covers(self, case: Case, symptom: Symptom) -> bool:
        return self.known.matches(symptom) and case.axes in self.region

    @property
    def kills_the_child(self) -> bool:
        return any(key[0] in UNPLACED_KINDS for key in self.sightings)

    def probes(self, space: Space) -> list[Case]:
        """Cases in the region, which a run might otherwise never enter; the first is its simplest."""
        try:
            inside = Space.of(space.operator, [*space.domain.clauses, *self.known.region], space.domain.absent)
        except UsageError:
            return []
        cases = [inside.nearest({}), *inside.edge_cases()[:_PROBES]]
        return [case for case in cases if case is not None and case.axes in self.region and case.axes in space.domain]


def known_at(excuses: Sequence[Excuse], case: Case) -> list[Known]:
    """Gives the entries whose region has the case."""
    return [excuse.known for excuse in excuses if case.axes in excuse.region]


def unexcused(excuses: Sequence[Excuse], case: Case, symptoms: Sequence[Symptom]) -> list[Symptom]:
    return [symptom for symptom in symptoms if not any(excuse.covers(case, symptom) for excuse in excuses)]


def _region(space: Space, fault: Fault) -> Iterator[str]:
    """What all the fault's cases have in common with its smallest, and is not plain."""
    for axis in (axis for axis in space.operator.axes if axis.name in fault.case.axes):
        seen = {case.axes.get(axis.name) for case in (fault.case, *fault.cases)}
        if None in seen or axis.name in space.domain.equal:
            continue
        if isinstance(axis, Choice):
            if space.domain.choices(axis)[0] not in seen:
                alike = {value for each in seen for value in axis.family_of(each)}
                yield f"{axis.name}={','.join(value for value in axis.values if value in alike)}"
        elif seen == {0}:
            yield f"{axis.name}=0"
        elif (least := min(map(int, map(str, seen)))) > (space.domain.nearest_size(axis, 1) or 1):
            yield f"{axis.name}={least}.."


def entry_for(job: Job, space: Space, fault: Fault) -> str:
    symptoms = [fault.symptom, *fault.also]
    kinds = list(dict.fromkeys(symptom.kind for symptom in symptoms))
    results = list(dict.fromkeys(symptom.result for symptom in symptoms if symptom.result))
    fields = {
        "operator": job.declaration or job.operator,
        "implementation": job.implementation,
        "kind": kinds[0] if len(kinds) == 1 else kinds,
        # An invalid input is made from whichever case was taken first, so its axes mean nothing.
        "where": "" if fault.case.invalid else " ".join(_region(space, fault)),
        **({"line": line} if (line := fault.symptom.source_line) else {}),
        **({"result": results[0] if len(results) == 1 else results} if results else {}),
        "reason": textwrap.shorten(printable(fault.symptom.message), 100, placeholder=" …"),
        "link": "",
    }
    # JSON's strings are TOML's too.
    return "\n".join(
        ["[[known]]", *(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items())]
    )
