"""A compiled kernel, as Triton's launch code sees it. Launching it runs the executor."""

import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from triton.runtime import TensorWrapper

from ascend_sim._device import backend, leniency
from ascend_sim._session.findings import Unsupported
from ascend_sim._triton.ascend_checks.lowering import linalg_of
from ascend_sim._triton.executor.kernel import Executable
from ascend_sim._triton.executor.launch import KernelArgument
from ascend_sim._triton.frontend.descriptor_arguments import descriptors_in
from ascend_sim._triton.launcher import active_launcher
from ascend_sim._triton.lowered import Lowered
from ascend_sim._triton.pointer_objects import is_pointer_object, pointed_at

# Triton passes the stream, the function, two kinds of metadata and two hooks before the kernel's arguments.
_LEADING_ARGUMENTS = 6


def _leaves(name: str, path: tuple[int, ...], value: Any) -> Iterator[tuple[str, tuple[int, ...], Any]]:
    """Gives the name, path and value of an argument, or of each item in it if it is a tuple."""
    if isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from _leaves(f"{name}[{index}]", (*path, index), item)
    else:
        yield name, path, value.base if isinstance(value, TensorWrapper) else value


def _checked_argument(name: str, value: object) -> KernelArgument:
    """Returns the value if the executor can take it. Raises `Unsupported` if not."""
    if isinstance(value, (int, float)):
        return value
    if not isinstance(value, torch.Tensor):
        if is_pointer_object(value) and (reach := pointed_at(value)) is not None:
            _checked_argument(name, reach.tensor)
            return reach
        kind = f"a {type(value).__name__}"
    elif backend.is_on_device(value):
        return value
    elif value.is_cpu:
        leniency.warn(f"the kernel's argument `{name}` is a CPU tensor", "Move it with .npu()")
        return value
    else:
        kind = f"a tensor on {value.device}"
    raise Unsupported(f"argument `{name}` is {kind}; the simulator takes its own npu tensors, and numbers")


class _Stages(dict[str, str]):
    """The `asm` of a compiled kernel: its text after each stage of compiling."""

    def __init__(self, kernel: Lowered) -> None:
        super().__init__(ttir=kernel.output.ttir)
        self._kernel = kernel

    def __missing__(self, stage: str) -> str:
        if stage != "ttadapter" or not self._kernel.is_ascend:
            raise Unsupported(f"a simulated kernel has no {stage} stage")
        return linalg_of(self._kernel).text


class SimulatedBinary:
    """What Triton's launch code expects of a compiled kernel."""

    function = packed_metadata = None
    n_regs = n_spills = 0

    def __init__(self, executable: Executable, source: Any, options: dict[str, Any]) -> None:
        self._executable = executable
        self._source = source
        self.name = source.name
        self.hash = executable.lowered.key
        self.asm = _Stages(executable.lowered)
        self.metadata = types.SimpleNamespace(**options, name=source.name, shared=1)

    def _init_handles(self) -> None:
        """There is nothing to load."""

    def launch_metadata(self, *arguments: Any) -> None:
        """There is nothing to tell a profiler."""

    def run(self, x: int, y: int, z: int, *rest: Any) -> None:
        self._launch((x, y, z), rest[_LEADING_ARGUMENTS:])

    def __getitem__(self, grid: Sequence[int]) -> Callable[..., None]:
        return lambda *values, stream=None: self._launch(grid, values)

    def _launch(self, grid: Sequence[int], values: Sequence[Any]) -> None:
        """Launches the kernel in the innermost simulation."""
        launcher = active_launcher()
        with launcher.session.launching():
            launcher.launch(self._executable, grid, self._arguments(values))

    def _arguments(self, values: Sequence[Any]) -> dict[str, KernelArgument]:
        """Returns the arguments that are not compile-time constants, by name."""
        constants = self._source.constants.keys() - self._executable.lowered.passed_ones
        descriptors = descriptors_in(self._source.signature)
        arguments = {}
        shapes_and_strides: dict[str, KernelArgument] = {}
        for parameter, value in zip(self._source.signature, values):
            if parameter in descriptors:
                shapes_and_strides |= descriptors[parameter].arguments(parameter, value)
                value = value.base
            position = self._source.fn.arg_names.index(parameter)
            for name, path, leaf in _leaves(parameter, (position,), value):
                # Triton's versions know a constant by its name, or by the path to it or to a tuple around it.
                is_constant = name in constants or any(path[: end + 1] in constants for end in range(len(path)))
                if not is_constant:
                    arguments[name] = _checked_argument(name, leaf)
        return arguments | shapes_and_strides
