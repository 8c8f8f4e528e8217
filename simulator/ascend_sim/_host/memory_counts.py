"""`torch.npu.memory_allocated` and the like. The simulator does not count memory as the device's allocator does."""

import collections
from collections.abc import Callable
from typing import Any

from ascend_sim._host.modules import note_gap

_COUNTS = "max_memory_allocated max_memory_cached max_memory_reserved memory_allocated memory_cached memory_reserved"


class _UnknownCount(int):
    """Prints as 0, so that a log line works. A comparison is a gap, since its result would be made up."""

    def _stay_unknown(self, *others: object) -> Any:
        return self

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _stay_unknown
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __abs__ = __neg__ = __round__ = _stay_unknown

    def _compared(self) -> int:
        note_gap("this line compares an amount of device memory, which the simulator does not count")
        return 0

    def __lt__(self, other: int) -> bool:
        return self._compared() < other

    def __le__(self, other: int) -> bool:
        return self._compared() <= other

    def __gt__(self, other: int) -> bool:
        return self._compared() > other

    def __ge__(self, other: int) -> bool:
        return self._compared() >= other

    def __eq__(self, other: object) -> bool:
        return self._compared() == other

    def __ne__(self, other: object) -> bool:
        return self._compared() != other

    __hash__ = int.__hash__


def memory_functions() -> dict[str, Callable[..., object]]:
    """Returns the functions of `torch.npu` that count memory, by name."""
    functions: dict[str, Callable[..., object]] = dict.fromkeys(_COUNTS.split(), lambda device=None: _UnknownCount())
    functions["memory_stats"] = lambda device=None: collections.defaultdict(_UnknownCount)
    functions["memory_summary"] = lambda device=None, abbreviated=False: "The simulator does not count memory."
    return functions
