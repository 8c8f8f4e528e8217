"""Fakes of `torch.npu` and `torch_npu`: one device, on which all work is done by the time a call returns."""

import contextlib
import importlib.machinery
import sys
import types
import weakref
from collections.abc import Callable
from typing import Any

import torch

from ascend_sim._device.npu_device import NPU
from ascend_sim._session.chips import Chip
from ascend_sim._session.findings import Unsupported
from ascend_sim._session.patches import Patches

_NO_EFFECT = """empty_cache init reset_accumulated_memory_stats reset_max_memory_allocated reset_peak_memory_stats
    set_compile_mode set_device set_option set_stream synchronize"""
_MEMORY_COUNTS = "max_memory_allocated max_memory_reserved memory_allocated memory_reserved"
_DEVICE_MEMORY = 32 << 30
# The `torch_npu` of each simulation. Simulations may be nested.
_FAKES: weakref.WeakSet[types.ModuleType] = weakref.WeakSet()


class _Inert(contextlib.nullcontext[Any]):
    """A stream, event or profiler. Any method does nothing, and no time is ever reported."""

    npu_stream = 0

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _Inert()

    def __call__(self, *arguments: Any, **options: Any) -> "_Inert":
        return _Inert()

    def elapsed_time(self, other: object) -> float:
        return float("nan")


def _module(
    name: str, note: Callable[[Unsupported], None] = lambda error: None, /, **contents: object
) -> types.ModuleType:
    """Makes a module with these contents. Calling any other attribute of it raises `Unsupported`."""

    def missing_attribute(attribute: str) -> Any:
        if attribute.startswith("_") and not attribute.lower().startswith("_npu"):
            raise AttributeError(attribute)

        def refuse(*arguments: Any, **options: Any) -> None:
            error = Unsupported(f"{name}.{attribute} needs a device: the simulator runs Triton kernels only")
            # A caller may fall back from a question about the device, but not from an operator.
            if attribute.lstrip("_").startswith("npu_"):
                note(error)
            raise error

        # A class can stand in annotations and as a base, and refuses as a function would when it is called.
        return type(attribute, (), {"__new__": refuse})

    module = types.ModuleType(name)
    vars(module).update(
        {"__getattr__": missing_attribute, "__path__": [], "__spec__": importlib.machinery.ModuleSpec(name, None)}
    )
    vars(module).update(contents)
    return module


def _returning(answer: object) -> Callable[..., object]:
    return lambda *arguments, **options: answer


def _npu_module(chip: Chip) -> types.ModuleType:
    """Makes the fake `torch.npu`, which answers questions about the simulated chip."""
    properties = types.SimpleNamespace(
        name=chip.name,
        total_memory=_DEVICE_MEMORY,
        cube_core_num=chip.cube_cores,
        vector_core_num=chip.vector_cores,
        multi_processor_count=chip.vector_cores,
    )
    answers = {
        **dict.fromkeys(_NO_EFFECT.split()),
        **dict.fromkeys(_MEMORY_COUNTS.split(), 0),
        **dict.fromkeys(("is_available", "is_initialized", "is_bf16_supported"), True),
        "current_device": 0,
        "device_count": 1,
        "get_device_name": chip.name,
        "get_device_properties": properties,
        "is_current_stream_capturing": False,
        "mem_get_info": (_DEVICE_MEMORY, _DEVICE_MEMORY),
    }
    contents: dict[str, object] = {name: _returning(answer) for name, answer in answers.items()}
    contents |= dict.fromkeys(("Event", "Stream", "current_stream", "default_stream", "device", "stream"), _Inert)
    contents |= {name: types.SimpleNamespace(allow_hf32=False) for name in ("config", "conv", "matmul")}
    contents |= dict.fromkeys(("manual_seed", "manual_seed_all"), torch.manual_seed)
    return _module("torch.npu", **contents)


def is_simulating() -> bool:
    """Says whether `import torch_npu` now gives the module of a simulation."""
    module = sys.modules.get("torch_npu")
    return isinstance(module, types.ModuleType) and module in _FAKES


def install_torch_npu(patches: Patches, chip: Chip, note: Callable[[Unsupported], None]) -> None:
    """Makes the fake modules importable. `note` is told of each call of an operator that they lack."""
    npu = _npu_module(chip)
    vars(npu)["utils"] = npu
    patches.module("torch.npu", npu)
    casts = {
        "npu_format_cast": lambda tensor, format: tensor,
        "npu_dtype_cast": lambda tensor, dtype: tensor.to(NPU, dtype),
    }
    fake = _module("torch_npu", note, __version__=f"{torch.__version__}.simulated", **casts)
    _FAKES.add(fake)
    patches.module("torch_npu", fake)
    patches.module("torch_npu.npu", npu)
    for name in ("torch_npu._C", "torch_npu._inductor"):
        patches.module(name, _module(name))
    patches.module("torch_npu.profiler", _module("torch_npu.profiler", __getattr__=_Inert().__getattr__))
