"""`torch_npu.profiler`, which accepts every call and records nothing."""

import contextlib
import types
from typing import Any

from ascend_sim._host.modules import fake_module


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


def profiler_module() -> types.ModuleType:
    return fake_module("torch_npu.profiler", __getattr__=Inert().__getattr__)
