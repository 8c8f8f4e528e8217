"""Huge cases: one small item, repeated until a dense tensor has more than 2**31 elements."""

from msgspec import Struct
from msgspec.structs import replace

from ascend_conformance._model.case import Axes, AxisValue, Case
from ascend_conformance._model.expressions import evaluate

_PAST_INT32 = 2**31


class Batch(Struct, frozen=True, kw_only=True):
    """How an operator's arguments grow when one item, such as a token or a sequence, is repeated."""

    count: str  # the size that counts the items
    totals: list[str] = []  # further sizes that grow with it, such as the tokens of all sequences
    elements: str  # of the tensor that becomes huge, as an expression of sizes
    tensors: dict[str, int]  # the tensors that grow, each with the number of its growing axis
    cumulative: list[str] = []  # tensors of cumulative lengths
    item: dict[str, AxisValue]  # the other axes of the huge case

    def is_huge(self, axes: Axes) -> bool:
        return self.count in axes and evaluate(self.elements, axes) >= _PAST_INT32

    def repeated(self, item: Case, times: int) -> Case:
        """Gives the case that has this item so many times."""
        grown = {name: int(item.axes[name]) * times for name in (self.count, *self.totals)}
        return replace(item, axes=item.axes | grown)

    def item_of(self, case: Case) -> Case:
        """Gives one item of a case."""
        times = int(case.axes[self.count])
        single = {name: int(case.axes[name]) // times for name in (self.count, *self.totals)}
        return replace(case, axes=case.axes | single)
