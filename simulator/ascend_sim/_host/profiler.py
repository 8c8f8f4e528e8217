"""`torch_npu.profiler`, which accepts every call and records nothing."""

import contextlib
import types
from typing import Any, NoReturn

from ascend_sim._host.modules import fake_module, note_gap


class Inert(contextlib.nullcontext[Any]):
    """A profiler, or one of its settings. Every method does nothing."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return Inert()

    def __call__(self, *arguments: Any, **options: Any) -> "Inert":
        return Inert()

    def __bool__(self) -> bool:
        return True

    def _refuse_to_be_read(self, *arguments: object) -> NoReturn:
        raise note_gap("this line reads the results of torch_npu's profiler, which records nothing in the simulator")

    __iter__ = __len__ = __getitem__ = __contains__ = __float__ = _refuse_to_be_read


def profiler_module() -> types.ModuleType:
    return fake_module("torch_npu.profiler", __getattr__=Inert().__getattr__)
