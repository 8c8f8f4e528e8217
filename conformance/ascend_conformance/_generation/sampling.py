"""Draws case descriptions with Hypothesis."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from unittest import mock

import hypothesis
from hypothesis import strategies as st
from hypothesis.internal.conjecture import engine, providers

from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import AxisValue, Case
from ascend_conformance._model.domain import UNBOUNDED, Domain

_BATCH = 200
_DEFAULT_WEIGHT = 4


def _sizes(axis: Size, domain: Domain, aligned: bool) -> st.SearchStrategy[int]:
    powers = [size for size in axis.edges if size & (size - 1) == 0 and size >= min(8, axis.typical_max)]
    edges = powers if aligned and powers else axis.edges
    # Repeats set the odds: mostly small and at an edge, at times anywhere, and seldom empty.
    pool = [*edges, *(size for size in edges if size <= 130), *(size for size in edges if size <= 9)]
    pool += [axis.lowest] * (0 if aligned else 1 + len(pool) // 40)
    choices = [st.sampled_from(pool)]
    if not aligned:
        choices = [*choices, st.sampled_from(pool[::-1]), st.integers(max(axis.lowest, 1), min(axis.typical_max, 300))]
    if stated := [sizes for ranges in domain.ranges(axis) for sizes in ranges if sizes]:
        # What a domain names is drawn directly, since it may lie far from the usual sizes.
        bounded = [
            sizes if sizes.stop <= UNBOUNDED else sizes[: max(axis.typical_max // sizes.step, 8)] for sizes in stated
        ]
        choices.append(
            st.sampled_from(bounded).flatmap(lambda sizes: st.integers(0, len(sizes) - 1).map(sizes.__getitem__))
        )
        choices.append(st.sampled_from([size for sizes in bounded for size in (sizes[0], sizes[-1])]))
    return st.one_of(choices)


def _choices(axis: Choice, domain: Domain) -> st.SearchStrategy[str]:
    allowed = domain.choices(axis)
    return st.sampled_from([v for v in allowed for _ in range(axis.weights.get(v, _DEFAULT_WEIGHT))] or allowed)


def cases(space: Space, budget: int) -> st.SearchStrategy[list[Case | None]]:
    axes, domain = space.operator.axes, space.domain
    sizes = {
        (a.name, aligned): _sizes(a, domain, aligned) for a in axes if isinstance(a, Size) for aligned in (False, True)
    }
    choices = {axis.name: _choices(axis, domain) for axis in axes if isinstance(axis, Choice)}

    @st.composite
    def family(draw: st.DrawFn) -> list[Case | None]:
        # Many kernels take only aligned sizes or contiguous tensors, so whole cases of each kind are common.
        aligned, contiguous = draw(st.integers(0, 3)) == 3, draw(st.integers(0, 3)) == 3
        wanted: dict[str, AxisValue] = {}
        drawn = []
        for redrawn in (axes, [axis for axis in axes if axis.name in space.operator.details.resampled_axes]):
            for axis in redrawn:
                if not isinstance(axis, Size):
                    if not (contiguous and axis.name.startswith("strides.")):
                        wanted[axis.name] = draw(choices[axis.name])
                elif axis.defaults_to and draw(st.booleans()):
                    wanted[axis.name] = wanted[axis.defaults_to]
                else:
                    is_free = axis.multiple_of and not domain.ranges(axis)
                    unit = int(wanted[axis.multiple_of or ""]) if is_free else 1
                    wanted[axis.name] = unit * draw(sizes[axis.name, aligned])
            if redrawn:
                drawn.append(space.nearest(wanted, draw(st.integers(0, 2**16)), budget))
        return drawn

    return family()


@contextlib.contextmanager
def _independent_draws() -> Iterator[None]:
    """Hypothesis mixes in constants from whatever modules are loaded, which would make one seed give other cases.

    It also follows most examples with near copies, which would leave a short run few different ones.
    """
    with (
        mock.patch.object(providers.HypothesisProvider, "_maybe_draw_constant", lambda *_, **__: None, create=True),  # noqa: PT008
        mock.patch.object(engine.ConjectureRunner, "generate_mutations_from", lambda *_: None, create=True),  # noqa: PT008
    ):
        yield


class _Escape(BaseException):
    """Carries an exception past Hypothesis, which would take it for a failing example."""


def _draw(space: Space, budget: int, seed: str, take: Callable[[list[Case]], None], is_steered: bool = False) -> None:
    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=_BATCH,
        phases=[hypothesis.Phase.generate, *[hypothesis.Phase.target] * is_steered],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(cases(space, budget))
    def batch(family: list[Case | None]) -> None:
        try:
            take([case for case in family if case is not None])
        except Exception as error:
            raise _Escape(error) from None

    try:
        with _independent_draws():
            batch()
    except _Escape as escape:
        raise escape.args[0] from None


def _covering(space: Space, drawn: list[Case], budget: int) -> Iterator[Case]:
    """Steers every third case to choices that have not come up, so that a short run reaches them all."""
    choices = [axis for axis in space.operator.axes if isinstance(axis, Choice)]
    unseen = {a.name: [value for value in space.domain.choices(a) if a.weights.get(value) != 0] for a in choices}
    for number, case in enumerate(drawn):
        if number % 3 == 2:
            wanted = {name: values[number // 3 % len(values)] for name, values in unseen.items() if values}
            # The axes of an option come up only where that option is given.
            needed = {axis.option for axis in choices if axis.name in wanted and axis.name not in case.axes}
            given = {axis.name: space.domain.choices(axis)[-1] for axis in choices if axis.name in needed}
            case = space.nearest({**case.axes, **given, **wanted}, case.seed, budget) or case
        unseen = {name: [value for value in values if value != case.axes.get(name)] for name, values in unseen.items()}
        yield case


def generate(space: Space, seed: int | str, budget: int) -> Iterator[Case]:
    """Distinct cases, for as long as the domain has any."""
    seen: set[Case] = set()
    for number in itertools.count():
        drawn: list[Case] = []
        _draw(space, budget, f"{seed}/{number}", drawn.extend)
        covering = _covering(space, drawn, budget) if number == 0 else drawn
        fresh = [case for case in dict.fromkeys(covering) if case not in seen]
        if not fresh:
            return
        seen.update(fresh)
        yield from fresh


def steer(space: Space, seed: str, budget: int, attempt: Callable[[Case], Mapping[str, float]]) -> None:
    """Tries one batch of cases, of which Hypothesis aims about half at raising the scores that `attempt` gives."""
    scores_of = functools.cache(attempt)

    def take(family: list[Case]) -> None:
        scores = [scores_of(case) for case in family]
        for label in sorted({label for each in scores for label in each}):
            hypothesis.target(max(each.get(label, 0.0) for each in scores), label=label)

    _draw(space, budget, seed, take, is_steered=True)
