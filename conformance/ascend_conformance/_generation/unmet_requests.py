"""Finds what a user asked for and no case gives: an edge case as it was written, or an empty tensor."""

import sys
from collections.abc import Iterator, Sequence

from ascend_conformance._errors import UsageError
from ascend_conformance._generation.space import LARGEST_CASE, Space
from ascend_conformance._model.case import Axes, Case
from ascend_conformance._model.clauses import sizes_from_zero


def missed_edge_cases(space: Space, edges: Sequence[Case]) -> Iterator[str]:
    """Names each edge case of a user's that is not among `edges`, and says why.

    Raises UsageError for one that the operator itself rules out.
    """
    for given in space.operator.given_edges:
        if not any(given.items() <= case.axes.items() for case in edges):
            text = " ".join(f"{name}={value}" for name, value in given.items())
            yield f"the edge case {text}: {_obstacle(space, given, text)}"


def _obstacle(space: Space, given: Axes, text: str) -> str:
    """Says why an edge case cannot run as it was written."""
    if space.case_with(given, {}, limit=sys.maxsize):
        return f"it has more than {LARGEST_CASE:,} elements"
    if Space.of(space.operator).case_with(given, {}, limit=sys.maxsize):
        return "it lies outside the domain or the options of this implementation"
    limits = space.operator.domain or "each size is 1 or more"
    raise UsageError(
        f"the edge case {text} does not fit the sizes and constraints of {space.operator.name} ({limits}). "
        "Change one of them, or give the edge case all of its sizes"
    )


def missed_zeros(space: Space) -> Iterator[str]:
    """Names each size that the implementation's domain starts at 0, though the operator does not."""
    declared = Space.of(space.operator).domain
    added = [clause for clause in space.domain.clauses if clause not in declared.clauses]
    for axis in sizes_from_zero(added, space.operator.axes):
        least = declared.next_size(axis, 0, upwards=True)
        if least != 0:
            yield f"{axis.name}=0: the domain names it, but the operator's own sizes start at {axis.name}={least}"
