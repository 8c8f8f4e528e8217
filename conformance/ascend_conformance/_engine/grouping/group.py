"""The cases that fail because of one bug."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ascend_conformance._engine.grouping.triggers import Trigger, complexity
from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Case
from ascend_conformance._model.observation import Observation


@dataclass
class FailureGroup:
    """One bug, while a check is still working on it. It becomes a `Finding`."""

    observation: Observation  # what its simplest case shows
    case: Case  # its simplest case
    cases: set[Case]  # the cases of the check that failed because of it
    also: list[Observation] = field(default_factory=list)  # other ways in which it shows
    trigger: Trigger = field(default_factory=dict)
    is_shrunk: bool = False  # without shrinking, the trigger is not known

    @property
    def is_located(self) -> bool:
        """True if a line identifies the bug. The line of a crash does not: it only called native code."""
        return self.observation.location is not None and not self.observation.properties.is_vague


def unshrunk_group(space: Space, seen: Mapping[Case, Observation]) -> FailureGroup:
    """Makes one group of all the cases that have one signature."""
    simplest = min(seen, key=lambda case: (not seen[case].is_error, complexity(space, case)))
    return FailureGroup(seen[simplest], simplest, set(seen))
