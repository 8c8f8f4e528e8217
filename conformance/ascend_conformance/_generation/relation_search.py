"""Finds sizes that meet all of a domain's relations, where choosing one size after the other does not.

Under `Hq/Hkv=8 Hq=32`, for example, the first size must be 4, and only the second size shows that. The search changes
one size at a time, and always goes on from the sizes that break the fewest relations. It may miss a solution.
"""

import heapq
import itertools
from collections.abc import Iterator

from ascend_conformance._generation.resolver import Resolver, sizes_around
from ascend_conformance._model.axes import Size
from ascend_conformance._model.case import Axes, AxisValue
from ascend_conformance._model.domain import Domain
from ascend_conformance._model.relations import Relation

# A larger size costs too much for any case.
_LARGEST_USEFUL_SIZE = 1 << 32
_SIZES_AROUND_A_TURNING_POINT = 2


def _broken(domain: Domain, axes: Axes) -> list[Relation]:
    return [relation for relation in domain.relations if not relation.holds(axes)]


def _moves(domain: Domain, axes: Axes, relation: Relation) -> Iterator[dict[str, AxisValue]]:
    """Yields the axes with one size of a relation changed to a value that may help to meet it."""
    sizes = {axis.name: axis for axis in domain.axes if isinstance(axis, Size)}
    for name in dict.fromkeys(relation.names):
        earliest = sizes[domain.equal.get(name, name)]
        size = int(axes[name])
        # 1 and a power of two divide many numbers, and a remainder is 0 at a multiple of another size.
        centres = [*relation.turning_points(name, axes), size, 1, 1 << size.bit_length() >> 1, 2 * size]
        centres += [size * int(axes[other]) for other in relation.names if other != name]
        for centre in centres:
            for new_size in sizes_around(domain, earliest, centre, _SIZES_AROUND_A_TURNING_POINT):
                if 0 < new_size <= _LARGEST_USEFUL_SIZE:
                    tied = [each for each in domain.with_equal_sizes(earliest.name) if each in axes]
                    yield {**axes, **dict.fromkeys(tied, new_size)}


def search_sizes(resolver: Resolver, start: Axes, most_steps: int) -> dict[str, AxisValue] | None:
    """Searches from `start`, which is valid except for the relations. Gives valid axes, or None after `most_steps`."""
    domain = resolver.domain
    order_found = itertools.count()
    seen = {tuple(start.values())}
    queue = [(0, next(order_found), start)]
    for _ in range(most_steps):
        if not queue:
            break
        _, _, axes = heapq.heappop(queue)
        broken = _broken(domain, axes)
        if not broken and (resolved := resolver.resolve(axes)):
            return resolved
        # Sizes that meet every relation may still break a rule of the operator, and then any of them may have to move.
        for relation in broken or domain.relations:
            if not all(name in axes for name in relation.names):
                continue
            for moved in _moves(domain, axes, relation):
                if tuple(moved.values()) not in seen:
                    seen.add(tuple(moved.values()))
                    heapq.heappush(queue, (len(_broken(domain, moved)), next(order_found), moved))
    return None
