"""Works out the `--only` that matches an implementation's own refusal, from the cases that it took and refused."""

import math
from collections.abc import Iterator, Sequence

from ascend_conformance._engine.grouping import FailureGroup
from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import Case
from ascend_conformance._model.domain import Domain


def _size_clauses(name: str, taken: Sequence[int], refused: int) -> Iterator[str]:
    positive = [size for size in taken if size] or [1]
    if all(size & (size - 1) == 0 for size in positive):
        powers = range(min(positive).bit_length() - 1, max(positive).bit_length())
        yield f"{name}={','.join(str(2**power) for power in powers)}"
    if (step := math.gcd(*positive)) > 1:
        yield f"{name}={min(taken)}..:{step}"
    yield f"{name}={min(taken)}.."
    yield f"{name}={min(taken)}..{max(refused - 1, *taken)}"
    yield f"{name}={','.join(map(str, sorted(set(taken))))}"


def _clauses(space: Space, accepted: Sequence[Case], smallest: Case) -> Iterator[str]:
    yield from ("strides=last_contiguous", "strides=contiguous")
    for axis in space.operator.axes:
        taken = [case.axes[axis.name] for case in accepted if axis.name in case.axes]
        if not taken or axis.name not in smallest.axes or axis.name.startswith("strides."):
            continue
        if isinstance(axis, Choice):
            yield f"{axis.name}={','.join(value for value in axis.values if value in taken)}"
            continue
        for other in space.operator.axes:
            if isinstance(other, Size) and all(
                case.axes.get(axis.name) == case.axes.get(other.name) for case in accepted
            ):
                yield f"{axis.name}={other.name}"
        clauses = list(_size_clauses(axis.name, list(map(int, taken)), int(smallest.axes[axis.name])))
        yield from clauses if len(set(taken)) <= 4 else clauses[:-1]


def suggest_domain(space: Space, fault: FailureGroup, accepted: Sequence[Case]) -> str:
    """The clause that leaves out the smallest case and most of the others that were refused."""

    def left_out(clause: str) -> int:
        narrower = Domain.of(space.operator.axes, [clause])
        return 0 if fault.case.axes in narrower else 1 + sum(case.axes not in narrower for case in fault.cases)

    best = max(_clauses(space, accepted, fault.case), key=left_out)
    remedy = f"--only {best}" if left_out(best) else f"--only (see `ascend-conformance list {space.operator.name}`)"
    return f"if this limit is meant, state it with {remedy}, or raise NotImplementedError"
