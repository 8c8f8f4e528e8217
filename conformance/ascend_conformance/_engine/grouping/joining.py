"""Joins the groups that are one bug, although their signatures differ."""

from ascend_conformance._engine.grouping.group import FailureGroup
from ascend_conformance._engine.grouping.shrinker import Shrinker
from ascend_conformance._engine.grouping.triggers import changes_to_remove, has_whole_trigger, is_strides_axis
from ascend_conformance._generation.space import Space
from ascend_conformance._model.layouts import is_exotic


def join_groups(shrinker: Shrinker, groups: list[FailureGroup]) -> list[FailureGroup]:
    """Adds each group to the first more informative one that has the same cause, if there is one."""
    joined: list[FailureGroup] = []
    for group in sorted(groups, key=_most_informative_first):
        for cause in joined:
            if _has_same_cause(shrinker, cause, group):
                cause.also.append(group.observation)
                cause.cases |= group.cases
                break
        else:
            joined.append(group)
    return joined


def _most_informative_first(group: FailureGroup) -> tuple[bool, bool, bool, int]:
    observation = group.observation
    return not observation.is_error, not group.is_located, observation.properties.is_vague, len(group.trigger)


def _has_same_cause(shrinker: Shrinker, cause: FailureGroup, effect: FailureGroup) -> bool:
    if _is_side_effect(shrinker.space, cause, effect) or _wrap_one_address(cause, effect):
        return True
    return _share_a_bad_address(shrinker, cause, effect)


def _wrap_one_address(cause: FailureGroup, effect: FailureGroup) -> bool:
    """True if both are terms of one 32-bit address, which wrap on different lines."""
    first = cause.observation
    second = effect.observation
    is_same_access = first.other_location is not None and first.other_location == second.other_location
    return is_same_access and first.kind == second.kind == "offset-overflow"


def _is_side_effect(space: Space, cause: FailureGroup, effect: FailureGroup) -> bool:
    """True if `effect` is lost precision that needs the trigger of an error, or a law that brings that trigger in."""
    if not cause.observation.is_error or not cause.trigger:
        return False
    if effect.observation.kind == "reduced-precision":
        return has_whole_trigger(space, cause.trigger, effect.case)
    if not effect.observation.is_error:
        return False
    for law in space.operator.laws:
        if law.name == effect.observation.variety and cause.trigger.keys() <= set(law.varies):
            return True
    return False


def _share_a_bad_address(shrinker: Shrinker, cause: FailureGroup, effect: FailureGroup) -> bool:
    """True if both can come from one wrong address, and the same inputs lead to both."""
    if effect.is_located:
        return False
    if not all(group.observation.properties.may_come_from_bad_address for group in (cause, effect)):
        return False
    first = cause.observation.signature
    second = effect.observation.signature
    if shrinker.shows(cause.case, second) and shrinker.shows(effect.case, first):
        # Two groups with one signature have been told apart already.
        return first != second
    return _have_one_trigger(shrinker.space, cause, effect) or _ignore_one_last_stride(cause, effect)


def _ignore_one_last_stride(cause: FailureGroup, effect: FailureGroup) -> bool:
    """True if `cause` needs only an exotic layout of one tensor, and `effect` needs one of that tensor too."""
    if len(cause.trigger) != 1:
        return False
    (name,) = cause.trigger
    layouts = (cause.trigger[name], effect.trigger.get(name, "contiguous"))
    return is_strides_axis(name) and all(is_exotic(str(layout)) for layout in layouts)


def _have_one_trigger(space: Space, cause: FailureGroup, effect: FailureGroup) -> bool:
    """True if both need the same unusual values. Strides of one family count as the same."""
    if not cause.trigger or cause.trigger.keys() != effect.trigger.keys():
        return False
    alike = changes_to_remove(space, cause.trigger, effect.case)
    for name, value in cause.trigger.items():
        if value != effect.trigger[name] and not (is_strides_axis(name) and name in alike):
            return False
    return True
