"""Finds the part of a domain in which a failed check passed."""

from collections.abc import Sequence

from ascend_conformance._engine.grouping import FailureGroup
from ascend_conformance._engine.input_classes import clause_without_unusual
from ascend_conformance._engine.stats import CheckStats
from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Case
from ascend_conformance._model.clauses import leaves_out_far
from ascend_conformance._model.domain import Domain
from ascend_reports.internal import PassingDomain

# Fewer cases are too few to say that an implementation works on them.
_FEWEST_PASSING = 20


def _has(space: Space, domain: Domain, case: Case) -> bool:
    is_left_out = space.operator.is_huge(case) and leaves_out_far(domain.clauses)
    return case.axes in domain and not is_left_out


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
        if _has(space, domain, case):
            clause = None if case.invalid else clause_without_unusual(space, case)
            if clause is None:
                return None
            clauses.append(clause)
            domain = Domain.of(space.operator.axes, clauses)
    # A later clause can make an earlier one needless.
    for clause in clauses.copy():
        wider = Domain.of(space.operator.axes, [other for other in clauses if other != clause])
        if not any(_has(space, wider, case) for case in failing):
            clauses, domain = wider.clauses, wider
    passed = sum(case.axes in domain for case in stats.passed)
    return PassingDomain(sorted(clauses), passed) if passed >= _FEWEST_PASSING else None
