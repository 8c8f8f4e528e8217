"""Runs Hypothesis to get the engine's cases."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping

import hypothesis

from ascend_conformance._generation.case_strategies import case_families
from ascend_conformance._generation.hypothesis_internals import independent_draws
from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import Case

_EXAMPLES_IN_A_BATCH = 200
# In the first batch, one case in this many is changed to choices that have not come up.
_COVERING_INTERVAL = 3


class _Escape(BaseException):
    """Carries an exception past Hypothesis, which would take it for a failing example."""


def _draw_batch(
    space: Space, budget: int, seed: str, take: Callable[[list[Case]], None], is_steered: bool = False
) -> None:
    """Draws one batch, and hands each case to `take`, together with its twin if it has one."""
    operator = space.operator
    resampled_axes = [axis for axis in operator.axes if axis.name in operator.details.resampled_axes]
    phases = [hypothesis.Phase.generate]
    if is_steered:
        phases.append(hypothesis.Phase.target)

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=_EXAMPLES_IN_A_BATCH,
        phases=phases,
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(case_families(space, budget, resampled_axes))
    def batch(family: list[Case | None]) -> None:
        try:
            take([case for case in family if case is not None])
        except Exception as error:
            raise _Escape(error) from None

    try:
        with independent_draws():
            batch()
    except _Escape as escape:
        raise escape.args[0] from None


def _with_choices(space: Space, case: Case, wanted: Mapping[str, str], budget: int) -> Case:
    """Changes a case to the wanted choices, as far as they are valid."""
    choices = [axis for axis in space.operator.axes if isinstance(axis, Choice)]
    # A case has the axes of an option only if that option is given.
    needed_options = {axis.option for axis in choices if axis.name in wanted and axis.name not in case.axes}
    options = {axis.name: space.domain.choices(axis)[-1] for axis in choices if axis.name in needed_options}
    return space.closest_valid_case({**case.axes, **options, **wanted}, case.seed, budget) or case


def _cover_all_choices(space: Space, drawn: list[Case], budget: int) -> Iterator[Case]:
    """Changes some cases to choices that have not come up, so that a short run reaches them all."""
    unseen: dict[str, list[str]] = {}
    for axis in space.operator.axes:
        if isinstance(axis, Choice):
            unseen[axis.name] = [value for value in space.domain.choices(axis) if axis.weights.get(value) != 0]
    for number, case in enumerate(drawn):
        turn, place = divmod(number, _COVERING_INTERVAL)
        if place == _COVERING_INTERVAL - 1:
            wanted = {name: values[turn % len(values)] for name, values in unseen.items() if values}
            case = _with_choices(space, case, wanted, budget)
        for name, values in unseen.items():
            unseen[name] = [value for value in values if value != case.axes.get(name)]
        yield case


def generate(space: Space, seed: int | str, budget: int) -> Iterator[Case]:
    """Yields distinct cases, until a whole batch has no new one."""
    seen: set[Case] = set()
    for number in itertools.count():
        drawn: list[Case] = []
        _draw_batch(space, budget, f"{seed}/{number}", drawn.extend)
        if number == 0:
            drawn = list(_cover_all_choices(space, drawn, budget))
        fresh = [case for case in dict.fromkeys(drawn) if case not in seen]
        if not fresh:
            return
        seen.update(fresh)
        yield from fresh


def steer(space: Space, seed: str, budget: int, attempt: Callable[[Case], Mapping[str, float]]) -> None:
    """Tries one batch of cases. Hypothesis aims about half of them at raising the scores that `attempt` gives."""
    scores_of = functools.cache(attempt)

    def take(family: list[Case]) -> None:
        all_scores = [scores_of(case) for case in family]
        for label in sorted({label for scores in all_scores for label in scores}):
            hypothesis.target(max(scores.get(label, 0.0) for scores in all_scores), label=label)

    _draw_batch(space, budget, seed, take, is_steered=True)
