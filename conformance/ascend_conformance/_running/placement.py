"""Puts a case's tensors into guarded memory, and finds what a call did to that memory."""

from collections.abc import Collection, Iterator
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ascend_conformance._errors import CannotJudge
from ascend_conformance._model.case import Arguments, Axes
from ascend_conformance._model.layouts import PART_OF, distinct, lay_out
from ascend_conformance._model.observation import Observation
from ascend_conformance._model.values import Sparse
from ascend_conformance._oracle.elements import bits_of
from ascend_conformance._oracle.expected import Expected
from ascend_sim.internal import GUARD_BYTES, LAZY_FROM_BYTES, POISON, GuardedMemory, mark_filled, place_on_npu

# An input must stay as it is, a mutated one is changed in place, and a buffer has no values at first.
Role = Literal["input", "mutated", "buffer"]
# The pattern twice over. An NPU fills int32 on its AI Cores, but int16 on its small control cores.
_POISON_WORD = int.from_bytes(POISON.to_bytes(2, "little") * 2, "little", signed=True)


def overrun(name: str, offset: int, size: int) -> Observation:
    """Describes a write outside a tensor's elements, `offset` bytes from the start of its `size` bytes."""
    if offset < 0:
        where = f"{-offset} bytes before the start"
    elif offset < size:
        where = "a gap between the elements"
    else:
        where = f"{offset - size + 1} bytes past the end"
    return Observation(kind="out-of-bounds", message=f"something was written to {where} of {name}", variety=name)


class Placed:
    """A tensor in guarded memory. `host` is for the reference and `tensor` for the implementation."""

    def __init__(self, name: str, values: Tensor | Sparse, layout: str, role: Role = "input") -> None:
        self.name = name
        self.role = role
        self._values = values
        self._layout = lay_out(layout, values.shape)
        self._geometry = tuple(values.shape), tuple(self._layout.strides), self._layout.offset
        self._memory = GuardedMemory(self._layout.span(values.shape) * values.dtype.itemsize)
        self._is_lazy = self._memory.size >= LAZY_FROM_BYTES
        self.host = self._memory.tensor(values.dtype, *self._geometry)
        self.tensor = self.host
        self._device_bytes: Tensor | None = None
        if role != "buffer":
            self._fill(self.host)
            mark_filled(self.host, is_input=role == "input")
            if self._is_lazy and role == "input":
                # Comparing gigabytes would take too long, so a write to them crashes the process instead.
                self._memory.make_read_only()
        self._before = None if self._is_lazy else self._memory.bytes.copy()

    def _fill(self, target: Tensor) -> None:
        """Copies the case's values into a tensor. Of sparse values, only the given rows are written."""
        strides = self._layout.strides
        values = self._values
        if isinstance(values, Tensor):
            distinct(target, strides).copy_(distinct(values, strides))
            return
        for row, content in zip(values.rows.tolist(), values.values):
            distinct(target[row], strides[1:]).copy_(distinct(content, strides[1:]))

    def share_with_simulator(self) -> None:
        """Puts the tensor on the simulated device, which needs no copy."""
        self.tensor = place_on_npu(self.host)

    def move_to(self, device: str) -> None:
        """Copies the tensor to a device, together with its gaps and guard zones."""
        size = len(self._memory.bytes)
        dtype = self.host.dtype
        if self._is_lazy:
            words = torch.full([(size + 7) // 8 * 2], _POISON_WORD, dtype=torch.int32, device=device)
            self._device_bytes = words.view(torch.uint8)
        else:
            self._device_bytes = torch.from_numpy(self._memory.bytes).to(device)
        shape, strides, offset = self._geometry
        self._geometry = shape, strides, offset + GUARD_BYTES // dtype.itemsize
        whole_elements = self._device_bytes[: size - size % dtype.itemsize]
        self.tensor = whole_elements.view(dtype).as_strided(*self._geometry)
        if self._is_lazy and self.role != "buffer":
            self._fill(self.tensor)

    def damage(self) -> Iterator[Observation]:
        """Finds what a call has changed and should not have: an input, a gap, a guard zone or the strides."""
        tensor = self.tensor
        if self.role != "buffer" and (tuple(tensor.shape), tensor.stride(), tensor.storage_offset()) != self._geometry:
            yield self._modified(f"the shape or strides of `{self.name}` were changed in place")
        if self._before is None:
            yield from self._lazy_damage()
            return
        after = self._memory.bytes if self._device_bytes is None else self._device_bytes.cpu().numpy()
        changed = after != self._before
        if not changed.any():
            return
        size = self.host.element_size()
        strides = [*(stride * size for stride in self._layout.strides), 1]
        start = changed[GUARD_BYTES + self._layout.offset * size :]
        in_elements = np.lib.stride_tricks.as_strided(start, (*self._values.shape, size), strides)
        if self.role == "input" and in_elements.any():
            index = tuple(map(int, np.argwhere(in_elements)[0][:-1]))
            yield self._modified(f"the input {self.name}{list(index)} was overwritten", index)
        in_elements[...] = False
        if changed.any():
            yield overrun(f"`{self.name}`", int(changed.argmax()) - GUARD_BYTES, self._memory.size)

    def _lazy_damage(self) -> Iterator[Observation]:
        """Does the checks that are quick enough for a tensor too large to keep a copy of."""
        if self._device_bytes is None:
            if self.role != "input" and (offset := self._memory.first_damage()) is not None:
                yield overrun(f"`{self.name}`", offset, self._memory.size)
        elif self.role == "input":
            rows = self._values.rows if isinstance(self._values, Sparse) else slice(None)
            if not torch.equal(bits_of(self.tensor[rows].cpu()), bits_of(self.host[rows])):
                yield self._modified(f"the input `{self.name}` was overwritten")

    def _modified(self, message: str, index: tuple[int, ...] | None = None) -> Observation:
        return Observation(kind="input-modified", message=message, argument=self.name, index=index, variety=self.name)


class PlacedView(Placed):
    """A view of another input's first columns. The base tensor does the guard checks."""

    def __init__(self, name: str, base: Placed, columns: int) -> None:
        self.name = name
        self.role = "input"
        self.base = base
        self.host = self.tensor = base.host[..., :columns]

    def share_with_simulator(self) -> None:
        self._follow_base()

    def move_to(self, device: str) -> None:
        self._follow_base()

    def _follow_base(self) -> None:
        self.tensor = self.base.tensor[..., : self.host.shape[-1]]

    def damage(self) -> Iterator[Observation]:
        return iter(())


def _place(name: str, values: Tensor | Sparse, layout: str, earlier: dict[str, Placed]) -> Placed:
    """Places one input. One that cannot be a view of the input that its layout names is contiguous."""
    if not layout.startswith(PART_OF):
        return Placed(name, values, layout)
    base = earlier.get(layout.removeprefix(PART_OF))
    if base is not None and base.host.shape[:-1] == values.shape[:-1]:
        return PlacedView(name, base, values.shape[-1])
    return Placed(name, values, "contiguous")


def place_inputs(arguments: Arguments, axes: Axes, mutated: Collection[str] = ()) -> list[Placed]:
    """Places each tensor among the arguments, in the layout that the case's axes give it."""
    placed: dict[str, Placed] = {}
    for name, value in arguments.items():
        if isinstance(value, (Tensor, Sparse)):
            layout = str(axes.get(f"strides.{name}", "contiguous"))
            if name in mutated:
                placed[name] = Placed(name, value, layout, "mutated")
            else:
                placed[name] = _place(name, value, layout, placed)
    return list(placed.values())


def place_buffer(expected: Expected, axes: Axes) -> Placed:
    """Places the `out` buffer for a result."""
    if expected.before is not None:
        raise CannotJudge("declined", "the operator returns no result that `out` could hold")
    form = torch.empty(expected.value.shape, dtype=expected.dtype, device="meta")
    return Placed("out", form, str(axes.get("strides.out", "contiguous")), "buffer")
