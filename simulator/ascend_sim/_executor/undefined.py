"""Follows undefined lanes from where they arise to where they matter.

Each program has a dictionary from variable names to labels: integer arrays that are 0 in defined lanes, and otherwise
name the origin. It is nearly always empty, and then the generated code skips every step made here.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ascend_sim._executor.values import Array
from ascend_sim._findings import Location

Labels = dict[str, Array]
# Takes each operand's labels (0 if it has none) and each operand's value, and gives the result's labels.
Rule = Callable[[Sequence[Array], Sequence[Any]], Any]
DEFINED = np.zeros((), np.int32)
_ERROR = 1 << 30
# Set while a lane has only been moved since it was loaded.
AS_LOADED = 1 << 29


@dataclass(frozen=True)
class Origin:
    kind: str
    severity: Literal["error", "warning"]
    description: str
    location: Location | None
    argument: str | None = None
    index: tuple[int, ...] | None = None
    address: object = None  # of the load that met never-written memory


class Origins:
    """Numbers origins so that an error outranks a warning when labels merge by their maximum."""

    def __init__(self) -> None:
        self._origins: list[Origin] = []

    def mark(self, labels: Labels, name: str, lanes: Any, origin: Origin) -> None:
        self._origins.append(origin)
        label = np.int32(
            len(self._origins) + _ERROR * (origin.severity == "error") + AS_LOADED * (origin.address is not None)
        )
        labels[name] = np.maximum(labels.get(name, DEFINED), np.where(lanes, label, DEFINED))

    def __getitem__(self, label: int) -> Origin:
        return self._origins[label % AS_LOADED - 1]

    def without_written_back(self, labels: Array, address: object) -> Array:
        """Putting never-written lanes back where they came from changes nothing, as in a masked update of a block."""
        same = [label for label in np.unique(labels).tolist() if label & AS_LOADED and self[label].address == address]
        return np.where(np.isin(labels, same), DEFINED, labels)


def any_operand(labels: Sequence[Array], values: Sequence[Any]) -> Any:
    return functools.reduce(np.maximum, labels)


def chosen_operand(labels: Sequence[Array], values: Sequence[Any]) -> Any:
    return np.maximum(labels[0], np.where(values[0], labels[1], labels[2]))


def absorbed_by(absorbing: int) -> Rule:
    """For `and`, `or` and integer products, where one defined operand can settle the result."""

    def rule(labels: Sequence[Array], values: Sequence[Any]) -> Any:
        settles = [(label == 0) & np.equal(value, absorbing) for label, value in zip(labels, values)]
        return np.where(settles[0] | settles[1], DEFINED, np.maximum(*labels))

    return rule


def flow(rule: Rule, results: Sequence[str], operands: Sequence[str], moves: bool) -> Callable[..., None]:
    def step(labels: Labels, *values: Any) -> None:
        if any(name in labels for name in operands):
            label = np.asarray(rule([labels.get(name, DEFINED) for name in operands], values))
            if label.any():
                labels.update(dict.fromkeys(results, label if moves else np.asarray(label & ~AS_LOADED)))
                return
        for name in results:
            labels.pop(name, None)

    return step


def carry(shadows: dict[str, Any], targets: Sequence[str], sources: Sequence[str]) -> None:
    """Mirrors a simultaneous assignment in a dictionary of what is known about variables."""
    for target, shadow in zip(targets, [shadows.get(source) for source in sources]):
        if shadow is None:
            shadows.pop(target, None)
        else:
            shadows[target] = shadow
