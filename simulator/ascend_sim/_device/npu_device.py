"""Maps the `npu` device to the CPU.

torch's functions are wrapped one by one. A TorchFunctionMode would be less code, but is off in other threads, in
autograd's backward and inside custom operators.
"""

import sys
from collections.abc import Callable
from typing import Any

import torch
import torch.utils._device

from ascend_sim._device import addresses, allocator, copies, host_writes, reads
from ascend_sim._session.patches import Patches

_RealDevice = torch.device
_RealGenerator = torch.Generator
_CPU = _RealDevice("cpu")
_FACTORIES = """arange as_tensor asarray bartlett_window blackman_window empty empty_like empty_permuted empty_strided
    eye full full_like hamming_window hann_window kaiser_window linspace logspace normal ones ones_like rand rand_like
    randint randint_like randn randn_like randperm range scalar_tensor tensor tril_indices triu_indices zeros
    zeros_like"""
_TENSOR_FACTORIES = "new_empty new_empty_strided new_full new_ones new_tensor new_zeros"


def _type_of(device: str | torch.device) -> str:
    return str(device).partition(":")[0]


class _DeviceName(str):
    """Reads as "cpu" to torch's C++ code, and compares equal to `names` in Python."""

    names: tuple[str, ...]

    def __new__(cls, *names: str) -> "_DeviceName":
        self = super().__new__(cls, "cpu")
        self.names = names
        return self

    def __eq__(self, other: object) -> bool:
        if isinstance(other, _DeviceName):
            return True
        return isinstance(other, (str, _RealDevice)) and _type_of(other) in self.names

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.names[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return _RealDevice, ("cpu",)


class _Device(_DeviceName):
    """The fake `torch.device("npu")`."""

    index = 0  # type: ignore[assignment]

    @property
    def type(self) -> _DeviceName:
        return _DeviceName(*self.names)

    def __str__(self) -> str:
        return "npu:0"

    def __repr__(self) -> str:
        return "device(type='npu', index=0)"

    def __enter__(self) -> "_Device":
        return self

    def __exit__(self, *error: object) -> None:
        """New tensors are on the CPU already."""


NPU: Any = _Device("npu")
# Where a computed tensor would be is not tracked, so it answers to both names.
_EITHER = _Device("npu", "cpu")


def _names_npu(device: object) -> bool:
    """Says whether a `device` argument means the NPU. A bare number does."""
    if isinstance(device, _DeviceName):
        return True
    if isinstance(device, (str, _RealDevice)):
        return _type_of(device) == "npu"
    return type(device) is int


def place_on_npu(tensor: torch.Tensor) -> torch.Tensor:
    """Marks a CPU tensor as being on the simulated NPU, without copying it."""
    if torch._C._has_storage(tensor):
        allocator.state_of(tensor.untyped_storage()).is_on_npu = True
    return tensor


def _is_on_npu(tensor: torch.Tensor) -> bool:
    return torch._C._has_storage(tensor) and allocator.state_of(tensor.untyped_storage()).is_on_npu


def _make(factory: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Wraps a function that makes a tensor, so that it takes `device="npu"`."""
    options.pop("pin_memory", None)
    device = options.get("device")
    if not _names_npu(device):
        return factory(*arguments, **options)
    tensor = factory(*arguments, **options | {"device": _CPU})
    return tensor if device is _EITHER else place_on_npu(tensor)


def _to(to: Callable[..., torch.Tensor], tensor: torch.Tensor, *arguments: Any, **options: Any) -> torch.Tensor:
    """Wraps `Tensor.to`. A move between host and device copies, as it does on hardware."""
    device: object
    if arguments and isinstance(arguments[0], (str, int, _RealDevice)):
        device = arguments[0]
        if _names_npu(device):
            arguments = (_CPU, *arguments[1:])
    else:
        device = options.get("device")
        if _names_npu(device):
            options["device"] = _CPU
    result = to(tensor, *arguments, **options)
    if device is None or device is _EITHER:
        return result
    if result is tensor and _names_npu(device) != _is_on_npu(tensor):
        result = result.clone()
    return place_on_npu(result) if _names_npu(device) else result


def _to_npu(tensor: torch.Tensor, device: object = None, non_blocking: bool = False, **options: Any) -> torch.Tensor:
    return tensor.to(NPU, **options)


def _device_of(tensor: torch.Tensor) -> object:
    """Replaces `Tensor.device`. torch's own Python code still sees the real device."""
    device = torch._C.TensorBase.device.__get__(tensor)
    caller = sys._getframe(1).f_globals.get("__name__", "")
    if device != _CPU or caller.partition(".")[0] == "torch":
        return device
    return NPU if _is_on_npu(tensor) else _EITHER


class _FakeClass(type):
    """Lets a function take a class's place in `isinstance` tests."""

    real: tuple[type, ...]

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, cls.real)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls.real[0], name)


class device(metaclass=_FakeClass):
    """Replaces `torch.device`, and also accepts "npu"."""

    real = (_RealDevice, _Device)

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        name = arguments[0] if arguments else options.get("type", options.get("device"))
        if isinstance(name, _Device):
            return name
        return NPU if _names_npu(name) else _RealDevice(*arguments, **options)


class Generator(metaclass=_FakeClass):
    """Replaces `torch.Generator`, and also accepts "npu"."""

    real = (_RealGenerator,)

    def __new__(cls, device: Any = "cpu") -> Any:
        return _RealGenerator(_CPU if _names_npu(device) else device)


def _on_cpu(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Calls a function with "cpu" in place of each argument that names the NPU."""

    def mapped(value: object) -> object:
        return "cpu" if isinstance(value, str) and _names_npu(value) else value

    return function(*map(mapped, arguments), **{name: mapped(value) for name, value in options.items()})


def map_npu_to_cpu(patches: Patches) -> None:
    """Patches torch so that code which is written for the `npu` device runs on the CPU."""
    # torch caches the identities of its factories, which must be those of the real ones.
    torch.utils._device._device_constructors()
    addresses.remember_addresses(patches)
    copies.follow_copies(patches)
    host_writes.follow_host_writes(patches)
    reads.prepare_to_watch(patches)
    for name in _FACTORIES.split():
        patches.wrap(torch, name, _make)
    for name in _TENSOR_FACTORIES.split():
        patches.wrap(torch.Tensor, name, _make)
    patches.wrap(torch.Tensor, "to", _to)
    patches.wrap(torch.Tensor, "cpu", lambda cpu, tensor, **options: tensor.to("cpu", **options))
    patches.attribute(torch.Tensor, "npu", _to_npu)
    patches.attribute(torch.Tensor, "pin_memory", lambda tensor, device=None: tensor)
    patches.attribute(torch.Tensor, "record_stream", lambda tensor, stream: None)
    patches.attribute(torch.Tensor, "device", property(_device_of))
    patches.attribute(torch.Tensor, "is_npu", property(lambda tensor: tensor.is_cpu))
    patches.attribute(torch.nn.Module, "npu", lambda module, device=None: module)
    patches.attribute(torch, "device", device)
    patches.attribute(torch, "Generator", Generator)
    for owner, name in (
        (torch.nn.Module, "to"),
        (torch, "set_default_device"),
        (torch, "load"),
        (torch.autocast, "__init__"),
    ):
        patches.wrap(owner, name, _on_cpu)
