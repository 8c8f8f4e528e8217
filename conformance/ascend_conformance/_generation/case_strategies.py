"""The Hypothesis strategies that draw cases, for the engine and for users' own tests.

The order and the odds of the draws decide which cases a seed gives. Do not change them without need.
"""

from collections.abc import Sequence

from hypothesis import reject
from hypothesis import strategies as st

from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.case import AxisValue, Case
from ascend_conformance._model.domain import Domain
from ascend_conformance._model.size_ranges import UNBOUNDED

_DEFAULT_WEIGHT = 4
_LARGEST_SEED = 2**16
_HIGHEST_LIMIT = 2**24
_SMALLEST_ALIGNED_SIZE = 8
# An edge size up to each of these limits gets one more chance of being drawn.
_SMALL_SIZE = 130
_TINY_SIZE = 9
# An axis's lowest size, which is often 0, gets about one chance in this many.
_ODDS_AGAINST_LOWEST = 40
# Above this, only edge sizes and the sizes that a domain names are drawn.
_LARGEST_ARBITRARY_SIZE = 300
_FEWEST_SIZES_OF_AN_OPEN_RANGE = 8


def _edge_sizes(axis: Size, is_aligned: bool) -> list[int]:
    """Lists the sizes at which faults are likely. A size that is listed more often is drawn more often."""
    edges = axis.edges
    if is_aligned:
        smallest = min(_SMALLEST_ALIGNED_SIZE, axis.typical_max)
        edges = [size for size in edges if size.bit_count() == 1 and size >= smallest] or edges
    sizes = list(edges)
    sizes += [size for size in edges if size <= _SMALL_SIZE]
    sizes += [size for size in edges if size <= _TINY_SIZE]
    if not is_aligned:
        sizes += [axis.lowest] * (1 + len(sizes) // _ODDS_AGAINST_LOWEST)
    return sizes


def _named_ranges(axis: Size, domain: Domain) -> list[range]:
    """Lists the ranges that the domain names for an axis. One with no upper limit is cut short."""
    named = []
    for ranges in domain.ranges(axis):
        for sizes in filter(None, ranges):
            if sizes.stop > UNBOUNDED:
                sizes = sizes[: max(axis.typical_max // sizes.step, _FEWEST_SIZES_OF_AN_OPEN_RANGE)]
            named.append(sizes)
    return named


def _size_in(sizes: range) -> st.SearchStrategy[int]:
    return st.integers(0, len(sizes) - 1).map(sizes.__getitem__)


def _sizes(axis: Size, domain: Domain, is_aligned: bool) -> st.SearchStrategy[int]:
    """Draws a size: mostly a small one at an edge, sometimes any one, and seldom 0."""
    edges = _edge_sizes(axis, is_aligned)
    sources = [st.sampled_from(edges)]
    if not is_aligned:
        sources.append(st.sampled_from(edges[::-1]))
        smallest = max(axis.lowest, 1)
        sources.append(st.integers(smallest, max(smallest, min(axis.typical_max, _LARGEST_ARBITRARY_SIZE))))
    # What a domain names is drawn directly, since it may lie far from the usual sizes.
    if named := _named_ranges(axis, domain):
        sources.append(st.sampled_from(named).flatmap(_size_in))
        sources.append(st.sampled_from([end for sizes in named for end in (sizes[0], sizes[-1])]))
    return st.one_of(sources)


def _choices(axis: Choice, domain: Domain) -> st.SearchStrategy[str]:
    """Draws a choice by its weight. One of weight 0 is drawn only if the domain has no other."""
    allowed = domain.choices(axis)
    weighted = []
    for value in allowed:
        weighted += [value] * axis.weights.get(value, _DEFAULT_WEIGHT)
    return st.sampled_from(weighted or allowed)


def case_families(
    space: Space, budget: int, resampled_axes: Sequence[Axis] = ()
) -> st.SearchStrategy[list[Case | None]]:
    """Draws a case that costs at most `budget`, or None if the domain has no case near the drawn values.

    With `resampled_axes`, a twin follows it, for which only those axes are drawn again.
    """
    domain = space.domain
    choices: dict[str, st.SearchStrategy[str]] = {}
    any_sizes: dict[str, st.SearchStrategy[int]] = {}
    aligned_sizes: dict[str, st.SearchStrategy[int]] = {}
    for axis in space.operator.axes:
        if isinstance(axis, Choice):
            choices[axis.name] = _choices(axis, domain)
        else:
            any_sizes[axis.name] = _sizes(axis, domain, is_aligned=False)
            aligned_sizes[axis.name] = _sizes(axis, domain, is_aligned=True)

    @st.composite
    def family(draw: st.DrawFn) -> list[Case | None]:
        # Many kernels take only aligned sizes or contiguous tensors, so a quarter of the cases have each.
        is_aligned = draw(st.integers(0, 3)) == 3
        is_contiguous = draw(st.integers(0, 3)) == 3
        sizes = aligned_sizes if is_aligned else any_sizes
        wanted: dict[str, AxisValue] = {}

        def draw_size(axis: Size) -> int:
            if axis.defaults_to and draw(st.booleans()):
                return int(wanted[axis.defaults_to])
            size = draw(sizes[axis.name])
            if axis.multiple_of and not domain.ranges(axis):
                return size * int(wanted[axis.multiple_of])
            return size

        def draw_case(axes: Sequence[Axis]) -> Case | None:
            for axis in axes:
                if isinstance(axis, Size):
                    wanted[axis.name] = draw_size(axis)
                elif not (is_contiguous and axis.name.startswith("strides.")):
                    wanted[axis.name] = draw(choices[axis.name])
            return space.closest_valid_case(wanted, draw(st.integers(0, _LARGEST_SEED)), budget)

        cases = [draw_case(space.operator.axes)]
        if resampled_axes:
            cases.append(draw_case(resampled_axes))
        return cases

    return family()


def shrinkable_cases(space: Space, budget: int) -> st.SearchStrategy[Case]:
    """Draws the engine's cases in a form that Hypothesis itself can shrink.

    Sizes come from lists, in which a smaller index need not be a smaller size. So each size also gets an upper limit.
    The limit is seldom low enough to matter, until Hypothesis lowers it to the smallest size that still fails.
    """
    families = case_families(space, budget)
    names = [axis.name for axis in space.operator.axes if isinstance(axis, Size)]

    @st.composite
    def case(draw: st.DrawFn) -> Case:
        limits = {name: draw(st.integers(1, _HIGHEST_LIMIT)) for name in names}
        [drawn] = draw(families)
        if drawn is not None:
            sizes = {name: min(int(drawn.axes[name]), limits[name]) for name in names if name in drawn.axes}
            drawn = space.changed(drawn, sizes)
        if drawn is None:
            reject()
        return drawn

    return case()
