"""Names the axes of an operator's results, which no declaration does: a name is the size that an axis always has."""

from collections.abc import Mapping, Sequence

from ascend_conformance._model.case import Case
from ascend_conformance._model.domain import Domain


class AxisNames:
    """For each axis of each result, the sizes that it has equalled in every case so far."""

    def __init__(self) -> None:
        # A result may have another rank with other options, so the rank is part of the key.
        self._candidates: dict[tuple[str, int], list[set[str]]] = {}

    def add(self, case: Case, shapes: Mapping[str, Sequence[int]]) -> None:
        for result, shape in shapes.items():
            matching = [{name for name, value in case.axes.items() if value == size} for size in shape]
            for candidates, names in zip(self._candidates.setdefault((result, len(shape)), matching), matching):
                candidates &= names

    def of(self, result: str, rank: int, domain: Domain) -> list[str]:
        """Gives a name for each axis. It is empty if no size fits, or if several do that the domain does not tie."""
        names = []
        for candidates in self._candidates.get((result, rank), []):
            untied = {domain.equal.get(name, name) for name in candidates}
            names.append(untied.pop() if len(untied) == 1 else "")
        return names
