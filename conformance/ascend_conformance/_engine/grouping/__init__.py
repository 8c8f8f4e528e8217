"""Sorts the observations of many cases into distinct bugs, each with its smallest case.

One bug usually fails hundreds of cases, often in several ways, and two bugs can look alike. There are three steps:

1. Observations arrive sorted by signature: kind, location and variety (see `is_same_bug` in `ascend_reports`).
2. `splitting` shrinks the simplest case of each signature. What is still unusual in the smallest case, such as
   `dtype=float16`, is the bug's *trigger*. If another case fails even without that trigger, it has a second bug.
3. `joining` joins groups with different signatures that have one cause, such as a read out of bounds and the wrong
   value that follows from it.

`triggers` compares cases, and `shrinker` runs them again. These are heuristics. A mistake in them lists a bug twice,
or lists two as one, but never turns a failed check into a pass.
"""

from collections.abc import Mapping

from ascend_conformance._engine.grouping.group import FailureGroup, unshrunk_group
from ascend_conformance._engine.grouping.joining import join_groups
from ascend_conformance._engine.grouping.shrinker import RunCase, Shrinker
from ascend_conformance._engine.grouping.splitting import split_by_trigger
from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Case
from ascend_conformance._model.observation import Observation
from ascend_reports.internal import Signature, kind_named

__all__ = ["FailureGroup", "group_failures", "group_without_shrinking", "unshrunk_group"]

_Observed = Mapping[Signature, Mapping[Case, Observation]]


def group_failures(space: Space, observed: _Observed, run: RunCase, restart_seconds: float = 0.0) -> list[FailureGroup]:
    """Gives one group for each bug, errors first. `run` runs a case again, and gives its observations."""
    shrinkable = {signature: seen for signature, seen in observed.items() if kind_named(signature.kind).shrink_attempts}
    shrinker = Shrinker(space, run, shrinkable, restart_seconds)
    groups = []
    for signature, seen in shrinkable.items():
        groups += split_by_trigger(shrinker, signature, list(seen))
    if not any(group.observation.is_error for group in groups):
        # Shrinking a warning can come upon an error, which must not end as a pass.
        for signature, case in shrinker.errors_seen().items():
            groups += split_by_trigger(shrinker, signature, [case])
    groups = join_groups(shrinker, groups)
    groups += [unshrunk_group(space, seen) for signature, seen in observed.items() if signature not in shrinkable]
    return _errors_first(groups)


def group_without_shrinking(space: Space, observed: _Observed) -> list[FailureGroup]:
    """Gives one group for each signature, errors first. It runs no case."""
    return _errors_first([unshrunk_group(space, seen) for seen in observed.values()])


def _errors_first(groups: list[FailureGroup]) -> list[FailureGroup]:
    return sorted(groups, key=lambda group: not group.observation.is_error)
