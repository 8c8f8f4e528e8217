"""Works out the `--only` that matches an implementation's limits, from the cases that it took and refused."""

import math
import os
from collections.abc import Iterator, Sequence

from ascend_conformance._engine.events import Exclusion
from ascend_conformance._engine.grouping import FailureGroup
from ascend_conformance._engine.grouping.triggers import is_strides_axis
from ascend_conformance._engine.input_classes import clause_without_unusual
from ascend_conformance._engine.stats import CheckStats
from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import Case
from ascend_conformance._model.domain import Domain

# More sizes than this are not suggested as a list.
_LONGEST_LIST = 4
# These say at once that the implementation cannot take an input. No wrong value can hide behind one.
_LOUD_KINDS = ("exception", "compile-error", "on-chip-overflow", "grid-limit")


def _best_clause(space: Space, refused: FailureGroup, accepted: Sequence[Case]) -> str | None:
    """Gives the clause that leaves out the smallest refused case, and most of the other refused ones."""

    def cases_left_out(clause: str) -> int:
        narrower = Domain.of(space.operator.axes, [clause])
        if refused.case.axes in narrower:
            return 0
        return 1 + sum(case.axes not in narrower for case in refused.cases)

    best = max(_candidates(space, accepted, refused.case), key=cases_left_out)
    return best if cases_left_out(best) else None


def suggest_domain(space: Space, refused: FailureGroup, accepted: Sequence[Case]) -> str:
    """Advises the clause that matches a refusal."""
    best = _best_clause(space, refused, accepted) or f"(see `ascend-conformance list {space.operator.name}`)"
    return f"if this limit is meant, state it with --only {best}, or raise NotImplementedError"


def _clause_for(space: Space, stats: CheckStats, group: FailureGroup) -> str | None:
    """Gives a clause that leaves a bug out. There is none for a wrong value or a stray access on ordinary inputs."""
    if clause := clause_without_unusual(space, group.case):
        return clause
    kind = group.observation.kind
    if kind not in (*_LOUD_KINDS, "offset-overflow"):
        return None
    # Another bug of the same cases must not count as this limit, or its inputs would be left out too.
    without_this_kind = [case for case in stats.accepted if case not in group.cases]
    return _best_clause(space, group, without_this_kind)


def exclusions(space: Space, stats: CheckStats, groups: Sequence[FailureGroup]) -> list[Exclusion]:
    """Lists the clauses that `init` may add to a domain, for the bugs that fail a check."""
    found = []
    for group in groups:
        observation = group.observation
        if group.is_shrunk and stats.settings.fails_on(observation.severity):
            if clause := _clause_for(space, stats, group):
                place = f" at {os.path.basename(observation.location)}" if observation.location else ""
                reason = f"{observation.kind}{place}: {observation.message}"
                found.append(Exclusion(clause, reason, space.operator.describe(group.case)))
    return found


def _candidates(space: Space, accepted: Sequence[Case], smallest: Case) -> Iterator[str]:
    """Lists clauses that may describe the accepted cases. Of two that do equally well, the earlier is chosen."""
    yield "strides=last_contiguous"
    yield "strides=contiguous"
    for axis in space.operator.axes:
        name = axis.name
        taken = [case.axes[name] for case in accepted if name in case.axes]
        if not taken or name not in smallest.axes or is_strides_axis(name):
            continue
        if isinstance(axis, Choice):
            yield f"{name}={','.join(value for value in axis.values if value in taken)}"
            continue
        for other in space.operator.axes:
            if isinstance(other, Size) and all(case.axes.get(name) == case.axes.get(other.name) for case in accepted):
                yield f"{name}={other.name}"
        yield from _size_clauses(name, [int(size) for size in taken], int(smallest.axes[name]))


def _size_clauses(name: str, taken: Sequence[int], refused: int) -> Iterator[str]:
    """Lists the usual limits on a size: powers of two, multiples, a minimum, a maximum and a short list."""
    positive = [size for size in taken if size] or [1]
    if all(size.bit_count() == 1 for size in positive):
        powers = range(min(positive).bit_length() - 1, max(positive).bit_length())
        yield f"{name}={','.join(str(2**power) for power in powers)}"
    step = math.gcd(*positive)
    if step > 1:
        yield f"{name}={min(taken)}..:{step}"
    yield f"{name}={min(taken)}.."
    yield f"{name}={min(taken)}..{max(refused - 1, *taken)}"
    distinct = sorted(set(taken))
    if len(distinct) <= _LONGEST_LIST:
        yield f"{name}={','.join(map(str, distinct))}"
