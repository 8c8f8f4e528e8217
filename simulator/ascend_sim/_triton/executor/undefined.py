"""Follows undefined lanes from where they arise to where they matter.

Each program has a dictionary from variable names to labels: integer arrays that are 0 in defined lanes, and otherwise
name the origin. It is nearly always empty, and then the generated code skips every step made here.
"""

import enum
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascend_sim._session.findings import Finding, Location
from ascend_sim._triton.executor.values import Array

Labels = dict[str, Array]
# Takes each operand's labels (0 if it has none) and each operand's value, and gives the result's labels.
Rule = Callable[[Sequence[Array], Sequence[Any]], Any]
DEFINED = np.zeros((), np.int32)
# A label holds its rank in its top bits, then this flag, and then the number of its origin.
# The flag is set while a lane has only been moved since it was loaded from never-written memory.
AS_LOADED = 1 << 26
_RANK_SHIFT = 27


class Rank(enum.IntEnum):
    """How far a lane can be relied on. Where labels merge, the highest rank wins."""

    HAZARD = 0  # it may be wrong with some versions of Ascend's compiler
    UNORDERED = 1  # it depends on the order of programs
    SUSPECT = 2  # it breaks a hint, or comes from a counter that wrapped
    KNOWN = 3  # it comes from a known error
    UNWRITTEN = 4  # it comes from never-written memory
    UNDEFINED = 5


def rank_of(label: int) -> int:
    return label >> _RANK_SHIFT


@dataclass(frozen=True)
class Origin:
    """Where and why lanes became unreliable."""

    kind: str
    rank: Rank
    description: str
    location: Location | None
    argument: str | None = None
    index: tuple[int, ...] | None = None
    address: object = None  # of the load that met never-written memory
    known: Finding | None = None


class Origins:
    """Numbers the origins of one launch."""

    def __init__(self) -> None:
        self._origins: list[Origin] = []
        self._labels: dict[Origin, int] = {}

    def label(self, origin: Origin) -> int:
        """Returns the label of an origin, which is numbered at its first use."""
        if origin not in self._labels:
            self._origins.append(origin)
            flag = 0 if origin.address is None else AS_LOADED
            self._labels[origin] = origin.rank << _RANK_SHIFT | flag | len(self._origins)
        return self._labels[origin]

    def mark(self, labels: Labels, name: str, lanes: Any, origin: Origin) -> None:
        label = np.int32(self.label(origin))
        labels[name] = np.maximum(labels.get(name, DEFINED), np.where(lanes, label, DEFINED))

    def __getitem__(self, label: int) -> Origin:
        return self._origins[label % AS_LOADED - 1]


def any_operand(labels: Sequence[Array], values: Sequence[Any]) -> Any:
    return functools.reduce(np.maximum, labels)


def steered_by(moved: Array, choice: Array) -> Any:
    """The labels of moved lanes, given those of what chose them. A lane with a doubtful choice is no mere copy."""
    return np.where(choice, np.maximum(moved, choice) & ~AS_LOADED, moved)


def chosen_operand(labels: Sequence[Array], values: Sequence[Any]) -> Any:
    return steered_by(np.where(values[0], labels[1], labels[2]), labels[0])


def absorbed_by(absorbing: int) -> Rule:
    """For `and`, `or` and integer products, where one defined operand can settle the result."""

    def rule(labels: Sequence[Array], values: Sequence[Any]) -> Any:
        settles = [(label == 0) & np.equal(value, absorbing) for label, value in zip(labels, values)]
        return np.where(settles[0] | settles[1], DEFINED, np.maximum(*labels))

    return rule


def float_product(are_finite: Sequence[bool]) -> Rule:
    """A defined 0 settles a product of floats only if the other factor cannot be NaN or infinite."""

    def rule(labels: Sequence[Array], values: Sequence[Any]) -> Any:
        merged = np.maximum(*labels)
        for other_is_finite, label, value in zip(reversed(are_finite), labels, values):
            if other_is_finite:
                merged = np.where((label == 0) & np.equal(value, 0), DEFINED, merged)
        return merged

    return rule


def flow(rule: Rule, results: Sequence[str], operands: Sequence[str], moves: bool) -> Callable[..., None]:
    """Returns the step that the generated code runs after an operation, to label its results."""

    def step(labels: Labels, *values: Any) -> None:
        if any(name in labels for name in operands):
            label = np.asarray(rule([labels.get(name, DEFINED) for name in operands], values))
            if label.any():
                labels.update(dict.fromkeys(results, label if moves else np.asarray(label & ~AS_LOADED)))
                return
        for name in results:
            labels.pop(name, None)

    return step


def carry(facts: dict[str, Any], targets: Sequence[str], sources: Sequence[str]) -> None:
    """Mirrors a simultaneous assignment in a dictionary of what is known about variables."""
    for target, fact in zip(targets, [facts.get(source) for source in sources]):
        if fact is None:
            facts.pop(target, None)
        else:
            facts[target] = fact
