"""Says how ordinary the inputs of a bug are, and finds the part of a domain in which a failed check passed."""

from collections.abc import Sequence

from ascend_conformance._engine.grouping import FailureGroup
from ascend_conformance._engine.grouping.triggers import is_strides_axis
from ascend_conformance._engine.stats import CheckStats
from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import Case
from ascend_conformance._model.domain import Domain
from ascend_conformance._model.layouts import FAR, is_exotic
from ascend_conformance._model.lengths import EMPTY
from ascend_reports.internal import InputClass, PassingDomain

# Sizes above this are past the limit of a grid, and of every 16-bit count.
_LARGEST_USUAL_SIZE = 65_535
# Fewer cases are too few to say that an implementation works on them.
_FEWEST_PASSING = 20


def _layouts(case: Case) -> dict[str, str]:
    """Gives the layout of each tensor that is not contiguous, by its axis."""
    return {name: str(value) for name, value in case.axes.items() if is_strides_axis(name) and value != "contiguous"}


def input_class_of(group: FailureGroup) -> InputClass:
    """Gives the class of the least ordinary thing in a bug's smallest case."""
    case = group.case
    layouts = _layouts(case).values()
    sizes = [value for value in case.axes.values() if isinstance(value, int)]
    if case.invalid:
        return "invalid"
    if any(map(is_exotic, layouts)):
        return "exotic"
    if any(layout in FAR for layout in layouts) or group.observation.kind == "offset-overflow":
        return "huge"
    has_empty_part = any(value == 0 or value in EMPTY for value in case.axes.values())
    if layouts or has_empty_part or max(sizes, default=0) > _LARGEST_USUAL_SIZE:
        return "edge"
    return "ordinary"


def clause_without_unusual(space: Space, case: Case) -> str | None:
    """Gives a clause that leaves out a case's least ordinary layout, or else its empty tensor or request."""
    layouts = _layouts(case)
    if any(map(is_exotic, layouts.values())):
        return "strides=last_contiguous"
    if any(layout in FAR for layout in layouts.values()):
        return "strides!=far"
    for name in layouts:
        return f"{name}=contiguous"
    for name, value in case.axes.items():
        if value == 0:
            return f"{name}=1.."
        if value in EMPTY:
            axis = space.operator.axis(name)
            assert isinstance(axis, Choice)
            return f"{name}!={','.join(recipe for recipe in axis.values if recipe in EMPTY)}"
    return None


def passing_domain(space: Space, stats: CheckStats, groups: Sequence[FailureGroup]) -> PassingDomain | None:
    """Leaves out the unusual inputs of every failing case. Gives None if an ordinary case failed too."""
    settings = stats.settings
    failing = [group.case for group in groups if settings.fails_on(group.observation.severity)]
    for seen in stats.observed.values():
        failing += [case for case, observation in seen.items() if settings.fails_on(observation.severity)]
    # A check that stopped early, or could not judge some cases, may have missed an ordinary failure.
    if not failing or settings.exit_first or stats.inconclusive or stats.unlisted:
        return None
    clauses: list[str] = []
    domain = Domain.of(space.operator.axes, clauses)
    for case in failing:
        if case.axes in domain:
            clause = None if case.invalid else clause_without_unusual(space, case)
            if clause is None:
                return None
            clauses.append(clause)
            domain = Domain.of(space.operator.axes, clauses)
    # A later clause can make an earlier one needless.
    for clause in clauses.copy():
        wider = Domain.of(space.operator.axes, [other for other in clauses if other != clause])
        if not any(case.axes in wider for case in failing):
            clauses, domain = wider.clauses, wider
    passed = sum(case.axes in domain for case in stats.passed)
    return PassingDomain(sorted(clauses), passed) if passed >= _FEWEST_PASSING else None
