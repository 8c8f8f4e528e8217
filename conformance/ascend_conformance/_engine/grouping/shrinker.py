"""Runs cases again to find the smallest one that shows a signature. No case is run twice."""

import time
from collections.abc import Callable, Mapping, Sequence

from ascend_conformance._engine.grouping.group import FailureGroup
from ascend_conformance._engine.grouping.triggers import trigger_of
from ascend_conformance._generation.shrinking import OutOfAttempts, shrink
from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Case
from ascend_conformance._model.observation import Observation
from ascend_reports.internal import Signature, kind_named

RunCase = Callable[[Case], Sequence[Observation]]
# The kind's number of attempts normally ends the shrinking of a bug. The time limit is only a safety net.
_SHRINK_SECONDS = 10.0
# After a device error, each attempt that meets it again needs a new process. This many get extra time.
_EXPECTED_RESTARTS = 12


class Shrinker:
    """Remembers what each case showed, starting from what the check has `observed`."""

    def __init__(
        self,
        space: Space,
        run: RunCase,
        observed: Mapping[Signature, Mapping[Case, Observation]],
        restart_seconds: float,
    ) -> None:
        self.space = space
        self._run = run
        self._seconds = _SHRINK_SECONDS + _EXPECTED_RESTARTS * restart_seconds
        self._seen: dict[Case, dict[Signature, Observation]] = {}
        for signature, cases in observed.items():
            for case, observation in cases.items():
                self._seen.setdefault(case, {})[signature] = observation

    def shows(self, case: Case, signature: Signature) -> bool:
        """Says whether a case shows a signature, and runs the case if that is not known yet."""
        if case not in self._seen:
            self._seen[case] = {observation.signature: observation for observation in self._run(case)}
        return signature in self._seen[case]

    def is_error(self, case: Case, signature: Signature) -> bool:
        """Says whether a case shows a signature as an error."""
        return self.shows(case, signature) and self._seen[case][signature].is_error

    def errors_seen(self) -> dict[Signature, Case]:
        """Gives a case for each error that any case has shown."""
        errors = {}
        for case, observations in self._seen.items():
            for signature, observation in observations.items():
                if observation.is_error:
                    errors[signature] = case
        return errors

    def shrink(
        self, case: Case, signature: Signature, condition: Callable[[Case], bool] = lambda case: True
    ) -> FailureGroup:
        """Makes a group from the smallest case that shows the signature and meets the condition."""
        kind = kind_named(signature.kind)
        attempts_left = kind.shrink_attempts
        is_error = self.is_error(case, signature)
        deadline = time.monotonic() + self._seconds

        def still_fails(candidate: Case) -> bool:
            nonlocal attempts_left
            if time.monotonic() > deadline:
                raise OutOfAttempts
            reproduced = self.shows(candidate, signature) and condition(candidate)
            if reproduced and is_error:
                # A warning with the same signature must not take the place of an error.
                reproduced = self.is_error(candidate, signature)
            # A crash or a hang is slow only when it reproduces, so its other attempts are free.
            if reproduced or not kind.kills_process:
                if attempts_left == 0:
                    raise OutOfAttempts
                attempts_left -= 1
            return reproduced

        # No case that can be computed is near a huge one.
        smallest = case if self.space.operator.is_huge(case) else shrink(self.space, case, still_fails)
        observation = self._seen[smallest][signature]
        return FailureGroup(observation, smallest, set(), trigger=trigger_of(self.space, smallest), is_shrunk=True)
