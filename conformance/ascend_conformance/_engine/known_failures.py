"""Matches observations against known failures, and writes the entry that would mark a new bug as known."""

import json
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ascend_conformance._engine.failing_region import failing_region
from ascend_conformance._engine.grouping import FailureGroup
from ascend_conformance._errors import UsageError
from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Case
from ascend_conformance._model.domain import Domain
from ascend_conformance._model.observation import Observation
from ascend_conformance._model.plan import Job, KnownFailureEntry
from ascend_reports.internal import Signature, kind_named, printable

_MOST_PROBES = 10
_LONGEST_REASON = 100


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


def entry_for(job: Job, space: Space, group: FailureGroup, passed: Sequence[Case]) -> str:
    """Writes the TOML that would mark a bug as a known failure, with an entry for each of its lines.

    `passed` are the cases that showed no error.
    """
    # An invalid input is made from whichever case was taken first, so its axes mean nothing.
    region = "" if group.case.invalid else " ".join(failing_region(space, group, passed))
    by_line: dict[str | None, list[Observation]] = {}
    for observation in [group.observation, *group.also]:
        by_line.setdefault(observation.source_line or group.observation.source_line, []).append(observation)
    entries = []
    for line, observations in by_line.items():
        fields: dict[str, str | list[str]] = {
            "operator": job.declaration or job.operator,
            "implementation": job.implementation,
            "kind": _one_or_list([observation.kind for observation in observations]),
            "where": region,
        }
        if line:
            fields["line"] = line
        if results := [observation.result for observation in observations if observation.result]:
            fields["result"] = _one_or_list(results)
        entries.append(write_entry(fields, observations[0].message))
    return "\n\n".join(entries)


def write_entry(keys: Mapping[str, str | list[str]], message: str) -> str:
    """Writes a `[[known]]` table. The finding's message stands in for the reason."""
    reason = textwrap.shorten(printable(message), _LONGEST_REASON, placeholder=" …")
    fields = {**keys, "reason": reason or "not given", "link": ""}
    # JSON's strings are TOML's too.
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
    return "\n".join(["[[known]]", *lines])


def _one_or_list(names: list[str]) -> str | list[str]:
    distinct = list(dict.fromkeys(names))
    return distinct[0] if len(distinct) == 1 else distinct
