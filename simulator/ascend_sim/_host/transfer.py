"""`torch_npu.contrib.transfer_to_npu`, whose import sends code that was written for CUDA to the NPU."""

import types
from collections.abc import Callable
from typing import Any

import torch
import torch.utils._device

from ascend_sim._host.modules import fake_module
from ascend_sim._session.patches import Patches

# The functions whose device arguments torch_npu rewrites.
_FUNCTIONS = """arange as_tensor bartlett_window blackman_window empty empty_like empty_strided eye full full_like
    get_device_module hamming_window hann_window kaiser_window linspace load logspace normal ones ones_like rand
    rand_like randint randint_like randn randn_like randperm range scalar_tensor set_default_device tensor tril_indices
    triu_indices zeros zeros_like"""
_TENSOR_METHODS = "new_empty new_empty_strided new_full new_ones new_tensor new_zeros to"


def _moved(value: Any) -> Any:
    """Returns the NPU for an argument that names a CUDA device, and any other argument as it is."""
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device(_moved(str(value)))
    if isinstance(value, str) and value.partition(":")[0] == "cuda":
        return value.replace("cuda", "npu")
    return value


def _call_on_npu(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    moved_options = {name: _moved(value) for name, value in options.items()}
    return function(*map(_moved, arguments), **moved_options)


def _generator_class(real: Any) -> type:
    """Makes a replacement for `torch.Generator` that still works in `isinstance`."""

    class GeneratorType(type):
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, real)

        def __call__(cls, device: Any = "cpu") -> Any:
            return real(_moved(device))

    return GeneratorType("Generator", (), {})


def _replace_cuda_module(patches: Patches) -> None:
    """Gives each public name of `torch.cuda` the value that it has in `torch.npu`."""
    npu = torch.npu  # type: ignore[attr-defined]
    for name, value in vars(npu).items():
        if name.startswith("_") or name not in vars(torch.cuda) or isinstance(value, types.ModuleType):
            continue
        patches.attribute(torch.cuda, name, value)
        if isinstance(value, types.FunctionType):
            patches.wrap(torch.cuda, name, _call_on_npu)
    patches.attribute(torch.cuda, "amp", npu.amp)
    patches.attribute(torch.cuda, "CUDAGraph", npu.NPUGraph)


def transfer_to_npu(patches: Patches) -> types.ModuleType:
    """Changes torch as the import of the module does, and returns the module."""
    # torch caches the identities of its factories, which must be those of the real ones.
    torch.utils._device._device_constructors()
    _replace_cuda_module(patches)
    for name in _FUNCTIONS.split():
        patches.wrap(torch, name, _call_on_npu)
    for name in _TENSOR_METHODS.split():
        patches.wrap(torch.Tensor, name, _call_on_npu)
    for name in ("to", "to_empty"):
        patches.wrap(torch.nn.Module, name, _call_on_npu)
    patches.wrap(torch.autocast, "__init__", _call_on_npu)
    patches.attribute(torch, "Generator", _generator_class(torch.Generator))

    def move(self: Any, /, *arguments: Any, **options: Any) -> Any:
        return _call_on_npu(self.npu, *arguments, **options)

    patches.attribute(torch.Tensor, "cuda", move)
    patches.attribute(torch.nn.Module, "cuda", move)
    patches.attribute(torch.Tensor, "is_cuda", property(lambda tensor: tensor.is_npu))
    return fake_module("torch_npu.contrib.transfer_to_npu")
