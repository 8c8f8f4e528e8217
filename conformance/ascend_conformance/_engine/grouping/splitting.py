"""Splits the cases that have one signature into bugs, by their triggers."""

import functools

from ascend_conformance._engine.grouping.group import FailureGroup
from ascend_conformance._engine.grouping.shrinker import Shrinker
from ascend_conformance._engine.grouping.triggers import (
    changes_to_remove,
    complexity,
    has_whole_trigger,
    is_much_smaller,
    is_strides_axis,
)
from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import AxisValue, Case
from ascend_reports.internal import Signature, kind_named

# A second look that leads to shrinking uses up this many more looks.
_LOOKS_FOR_SHRINKING = 2


def split_by_trigger(shrinker: Shrinker, signature: Signature, cases: list[Case]) -> list[FailureGroup]:
    """Shrinks the simplest case. Then takes a second look at the others, with the known triggers removed.

    A case that still fails without them has another bug. Every case ends up in one of the groups.
    """
    space = shrinker.space
    kind = kind_named(signature.kind)
    cases = sorted(cases, key=lambda case: (not shrinker.is_error(case, signature), complexity(space, case)))
    groups = [shrinker.shrink(cases[0], signature)]
    looks_left = kind.second_looks
    for case in cases:
        owner = max(groups, key=functools.partial(_likeness, space, case))
        if looks_left > 0 and _may_have_another_bug(case, owner, first=groups[0]):
            plainer = _without_triggers(space, case, groups)
            if plainer != case:
                looks_left -= 1
            if plainer is not None and shrinker.shows(plainer, signature):
                owner = _add_unless_explained(space, groups, shrinker.shrink(plainer, signature))
                looks_left -= _LOOKS_FOR_SHRINKING
        owner.cases.add(case)
    if kind.may_come_from_strides and not groups[0].is_located:
        groups += _bugs_that_need_strides(shrinker, signature, cases, groups)
    return groups


def _likeness(space: Space, case: Case, group: FailureGroup) -> tuple[bool, bool, bool]:
    """Ranks the groups that a case may belong to. The first reason counts most."""
    shares_a_trigger = bool(changes_to_remove(space, group.trigger, case))
    is_large_enough = not is_much_smaller(case, group.case)
    needs_no_trigger = not group.trigger
    return shares_a_trigger, is_large_enough, needs_no_trigger


def _may_have_another_bug(case: Case, owner: FailureGroup, first: FailureGroup) -> bool:
    """Says whether a second look can tell anything. A line identifies its bug, and warnings are not worth it."""
    if owner.is_located or not owner.observation.is_error:
        return False
    return bool(first.trigger) or is_much_smaller(case, owner.case)


def _without_triggers(space: Space, case: Case, groups: list[FailureGroup]) -> Case | None:
    changes: dict[str, AxisValue] = {}
    for group in groups:
        changes |= changes_to_remove(space, group.trigger, case)
    return space.changed(case, changes)


def _add_unless_explained(space: Space, groups: list[FailureGroup], new: FailureGroup) -> FailureGroup:
    """Adds a group to the list, and gives the group that now stands for it.

    If one trigger is a part of another, the two are one bug, and the group with the shorter trigger is kept.
    """
    for old in list(groups):
        if _explains(space, old, new):
            return old
        if _explains(space, new, old):
            new.cases |= old.cases
            groups.remove(old)
    groups.append(new)
    return new


def _explains(space: Space, cause: FailureGroup, other: FailureGroup) -> bool:
    """True if the smallest case of `other` has all that `cause` needs."""
    # A case that needs a longer trigger and fails at a much smaller size has a bug of its own.
    if len(other.trigger) > len(cause.trigger) and is_much_smaller(other.case, cause.case):
        return False
    return has_whole_trigger(space, cause.trigger, other.case)


def _bugs_that_need_strides(
    shrinker: Shrinker, signature: Signature, cases: list[Case], known: list[FailureGroup]
) -> list[FailureGroup]:
    """Looks for a bug in the strides of each tensor.

    A bug that needs only certain sizes has no trigger to remove, so the second looks cannot see past it.
    """
    explained = {name for group in known for name in group.trigger}
    groups = []
    for name in cases[0].axes:
        if not is_strides_axis(name) or name in explained:
            continue
        needs_strides = functools.partial(_passes_if_contiguous, shrinker, signature, name)
        strided = [case for case in cases if case.axes.get(name, "contiguous") != "contiguous"]
        example = next(filter(needs_strides, strided[: kind_named(signature.kind).second_looks]), None)
        if example is not None:
            group = shrinker.shrink(example, signature, needs_strides)
            group.cases.add(example)
            groups.append(group)
    return groups


def _passes_if_contiguous(shrinker: Shrinker, signature: Signature, axis: str, case: Case) -> bool:
    """True if a case shows the signature, but no longer does once one tensor is contiguous."""
    twin = shrinker.space.changed(case, {axis: "contiguous"})
    if twin is None or twin == case:
        return False
    return shrinker.shows(case, signature) and not shrinker.shows(twin, signature)
