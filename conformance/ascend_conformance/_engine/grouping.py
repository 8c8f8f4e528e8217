"""Turns the symptoms of many cases into distinct faults, each with its smallest case."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from ascend_conformance._generation.shrinking import OutOfAttempts, shrink
from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import AxisValue, Case
from ascend_conformance._model.layouts import FAR
from ascend_conformance._model.observation import Observation, Signature
from ascend_conformance._sandbox.protocol import CaseResult

# Attempts for each fault. They are counted so that one seed gives one result; the time limit is a backstop.
_ATTEMPTS = {"hang": 8, "crash": 30}
_USUAL_ATTEMPTS = 200
_SHRINK_SECONDS = 10.0
# After a device error, each attempt that meets it again needs a new process.
_RESTARTS_IN_SHRINKING = 12
_SECOND_LOOKS = 16
# One stray address can show as any of these.
_CONSEQUENCES = ("wrong-value", "unwritten-result", "out-of-bounds", "undefined-value", "offset-overflow", "crash")
_VAGUE = ("crash", "broken-law")


@dataclass
class FailureGroup:
    observation: Observation
    case: Case
    cases: set[Case]
    also: list[Observation] = field(default_factory=list)
    trigger: dict[str, AxisValue] | None = None  # once it is shrunk

    @property
    def is_located(self) -> bool:
        """A crash's location is only the Python line that called native code."""
        return self.observation.location is not None and self.observation.kind != "crash"


def complexity(space: Space, case: Case) -> tuple[bool, int]:
    return any(value in (0, *FAR) for value in case.axes.values()), space.operator.cost(case.axes)


def _is_far_smaller(case: Case, other: Case) -> bool:
    """Along a size of which the other has at least a small tile."""
    sizes = ((case.axes.get(name), size) for name, size in other.axes.items() if isinstance(size, int) and size >= 16)
    return any(isinstance(own, int) and 4 * own <= size for own, size in sizes)


def as_seen(space: Space, seen: Mapping[Case, Observation]) -> FailureGroup:
    """One symptom's fault, not shrunk."""
    case = min(seen, key=lambda case: complexity(space, case))
    return FailureGroup(seen[case], case, set(seen))


class Triage:
    def __init__(self, space: Space, run: Callable[[Case], CaseResult], restart_seconds: float = 0.0) -> None:
        self._space, self._run = space, run
        self._shrink_seconds = _SHRINK_SECONDS + _RESTARTS_IN_SHRINKING * restart_seconds
        self._seen: dict[Case, dict[Signature, Observation]] = {}

    def faults(self, observed: Mapping[Signature, Mapping[Case, Observation]]) -> list[FailureGroup]:
        for key, cases in observed.items():
            for case, observation in cases.items():
                self._seen.setdefault(case, {})[key] = observation
        found = [fault for key, cases in observed.items() for fault in self._split(key, list(cases))]
        if all(fault.observation.severity != "error" for fault in found):
            # Shrinking a warning can come upon an error, which must not end as a pass.
            met = {key: case for case, seen in self._seen.items() for key in seen if seen[key].severity == "error"}
            found += [fault for key, case in met.items() for fault in self._split(key, [case])]
        merged: list[FailureGroup] = []
        found.sort(
            key=lambda fault: (fault.observation.severity, not fault.is_located, fault.observation.kind in _VAGUE)
        )
        for fault in found:
            if twin := next((other for other in merged if self._are_one(other, fault)), None):
                twin.also.append(fault.observation)
                twin.cases |= fault.cases
            else:
                merged.append(fault)
        return merged

    def _shows(self, case: Case, key: Signature) -> bool:
        if case not in self._seen:
            self._seen[case] = {observation.key: observation for observation in self._run(case).observations}
        return key in self._seen[case]

    def _shrunk(
        self, case: Case, key: Signature, condition: Callable[[Case], bool] = lambda case: True
    ) -> FailureGroup:
        attempts = iter(range(_ATTEMPTS.get(key[0], _USUAL_ATTEMPTS)))
        deadline = time.monotonic() + self._shrink_seconds

        def still_fails(candidate: Case) -> bool:
            if time.monotonic() > deadline:
                raise OutOfAttempts
            fails = self._shows(candidate, key) and condition(candidate)
            # Of a crash or a hang, only the attempts that meet it are dear.
            if (fails or key[0] not in _ATTEMPTS) and next(attempts, None) is None:
                raise OutOfAttempts
            return fails

        smallest = shrink(self._space, case, still_fails)
        return FailureGroup(self._seen[smallest][key], smallest, set(), trigger=self._trigger(smallest))

    def _trigger(self, case: Case) -> dict[str, AxisValue]:
        """What is left of a shrunk case that is out of the ordinary, and so is needed for its fault."""
        trigger = {}
        for axis in self._space.operator.axes:
            value = case.axes.get(axis.name)
            is_plain = value == self._space.domain.choices(axis)[0] if isinstance(axis, Choice) else value != 0
            if value is not None and not is_plain:
                trigger[axis.name] = value
        return trigger

    def _shared(self, case: Case, fault: FailureGroup) -> Iterator[tuple[str, AxisValue]]:
        """The parts of the fault's trigger that this case has too, each with its plain value."""
        for name, value in self._trigger(fault.case).items():
            axis = self._space.operator.axis(name)
            if not isinstance(axis, Choice):
                if case.axes.get(name) == 0:
                    yield name, 1
            elif case.axes.get(name) in axis.group_of(value):
                yield name, axis.simplest

    def _fit(self, case: Case, fault: FailureGroup) -> tuple[bool, bool, bool]:
        return any(self._shared(case, fault)), not _is_far_smaller(case, fault.case), not self._trigger(fault.case)

    def _explains(self, fault: FailureGroup, other: FailureGroup) -> bool:
        """Whether the other's case has all that this fault needs. Sizes count only against another trigger."""
        needs, has = self._trigger(fault.case), self._trigger(other.case)
        is_too_small = len(has) > len(needs) and _is_far_smaller(other.case, fault.case)
        return sum(1 for _ in self._shared(other.case, fault)) == len(needs) and not is_too_small

    def _split(self, key: Signature, cases: list[Case]) -> list[FailureGroup]:
        """A case that still shows the symptom without the known triggers has another fault."""
        cases.sort(key=lambda case: complexity(self._space, case))
        faults, looks = [self._shrunk(cases[0], key)], 0 if key[0] == "crash" else _SECOND_LOOKS
        for case in cases:
            owner = max(faults, key=lambda fault: self._fit(case, fault))
            may_be_another = self._trigger(faults[0].case) or _is_far_smaller(case, owner.case)
            if looks and not owner.is_located and owner.observation.severity == "error" and may_be_another:
                cleaned = self._space.changed(
                    case, dict(part for fault in faults for part in self._shared(case, fault))
                )
                looks -= cleaned != case
                if cleaned is not None and self._shows(cleaned, key):
                    owner, looks = self._add(faults, self._shrunk(cleaned, key)), max(looks - 2, 0)
            owner.cases.add(case)
        if not faults[0].is_located and key[0] in _CONSEQUENCES[:2]:
            faults += self._stride_faults(key, cases, faults)
        return faults

    def _stride_faults(self, key: Signature, cases: list[Case], known: list[FailureGroup]) -> Iterator[FailureGroup]:
        """A fault that needs only certain sizes has no trigger to remove, and could hide one that needs strides."""
        explained = {name for fault in known for name in self._trigger(fault.case)}
        for name in (name for name in cases[0].axes if name.startswith("strides.") and name not in explained):

            def needs_strides(case: Case, name: str = name) -> bool:
                twin = self._space.changed(case, {name: "contiguous"})
                return twin is not None and twin != case and self._shows(case, key) and not self._shows(twin, key)

            strided = [case for case in cases if case.axes.get(name, "contiguous") != "contiguous"]
            if example := next(filter(needs_strides, strided[:_SECOND_LOOKS]), None):
                fault = self._shrunk(example, key, needs_strides)
                fault.cases.add(example)
                yield fault

    def _add(self, faults: list[FailureGroup], new: FailureGroup) -> FailureGroup:
        """Of two triggers for one symptom, where one is a part of the other, the rest was incidental."""
        for old in list(faults):
            if self._explains(old, new):
                return old
            if self._explains(new, old):
                new.cases |= old.cases
                faults.remove(old)
        faults.append(new)
        return new

    def _follows_from(self, cause: FailureGroup, effect: FailureGroup) -> bool:
        """A law that makes the very change that triggers a known error, or lost precision that needs its trigger."""
        trigger = self._trigger(cause.case)
        if cause.observation.severity != "error" or not trigger:
            return False
        if effect.observation.kind == "reduced-precision":
            return sum(1 for _ in self._shared(effect.case, cause)) == len(trigger)
        laws = (law for law in self._space.operator.laws if law.name == effect.observation.variety)
        return effect.observation.severity == "error" and any(trigger.keys() <= set(law.varies) for law in laws)

    def _are_one(self, first: FailureGroup, second: FailureGroup) -> bool:
        if self._follows_from(first, second):
            return True
        if second.is_located or not all(fault.observation.kind in _CONSEQUENCES for fault in (first, second)):
            return False
        if self._shows(first.case, second.observation.key) and self._shows(second.case, first.observation.key):
            return first.observation.key != second.observation.key
        mine, theirs = self._trigger(first.case), self._trigger(second.case)
        same = mine.keys() == theirs.keys() and all(
            mine[name] == theirs[name]
            or (name.startswith("strides.") and name in dict(self._shared(second.case, first)))
            for name in mine
        )
        return bool(mine) and same
