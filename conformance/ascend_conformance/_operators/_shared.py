"""What operators of several families share."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray
from torch import Tensor

from ascend_conformance._model.case import AxisValue
from ascend_conformance.tolerances import Custom, ExactResult

Array = NDArray[Any]
# The values of some axes, as an edge case gives them. The other axes get their simplest values.
Edge = dict[str, AxisValue]


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def first_result(returned: Any) -> Any:
    """Gives the one result of a call, which an implementation may have put in a tuple."""
    return returned[0] if isinstance(returned, (tuple, list)) else returned


def exact_without_copies(reference: Callable[..., Tensor]) -> Custom:
    """Like `Exact()`, which runs the reference on copies. These inputs may span gigabytes, too much to copy."""
    return Custom(lambda **arguments: [ExactResult("out", reference(**arguments))])
