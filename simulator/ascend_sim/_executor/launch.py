"""Runs one launch, and turns what the memory core and the generated code notice into findings."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NoReturn

import numpy as np
import torch

from ascend_sim import _core
from ascend_sim._ascend.lowering import DeviceLowering
from ascend_sim._coverage import Coverage
from ascend_sim._executor.kernel import LARGE_FACTOR, Executable
from ascend_sim._executor.operations.lanewise import ROUND
from ascend_sim._executor.scheduler import Scheduler, Task
from ascend_sim._executor.tensors import Argument, Tensors
from ascend_sim._executor.undefined import DEFINED, Labels, Origin, Origins
from ascend_sim._executor.values import Array, register_type, wrap
from ascend_sim._executor.wraps import Wraps
from ascend_sim._executor.writer import Hazard
from ascend_sim._findings import Finding, KernelFault, Location
from ascend_sim._ir.nodes import Operation
from ascend_sim._ir.types import Type

Grid = tuple[int, int, int]
_STEPS_ALWAYS_ALLOWED = 250_000


def _scalar(value: Any, type: Type) -> Any:
    if type.is_integer:
        return bool(value) if type.bits == 1 else wrap(int(value), type.bits)
    return ROUND.get(type.element, register_type(type).type)(value)


class Launch:
    def __init__(
        self,
        executable: Executable,
        grid: Grid,
        arguments: Mapping[str, Any],
        device: DeviceLowering,
        warn: Callable[[Finding], None],
        goes_past: Callable[[Finding], bool],
    ) -> None:
        self._goes_past = goes_past
        self._grid, self._device, self._warn = grid, device, warn
        self._origins = Origins()
        self._number = 0
        self._undefined: Labels = {}
        self._wraps: Wraps = {}
        self.memory = _core.Memory(self)
        given = list(zip(arguments.items(), executable.parameters, executable.may_write, strict=True))
        tensors = [
            Argument(name, value, written) for (name, value), _, written in given if isinstance(value, torch.Tensor)
        ]
        self.written = [argument for argument in tensors if argument.is_written]
        self.tensors = Tensors(self.memory, tensors, executable.narrowest_cast, may_race=math.prod(grid) > 1)
        self._values = [
            self.tensors.pointers[name] if isinstance(value, torch.Tensor) else _scalar(value, parameter.type)
            for (name, value), parameter, _ in given
        ]
        factors = [abs(value) for value, p in zip(self._values, executable.parameters) if p.type.element == "i32"]
        may_wrap = self.tensors.largest_span >= 2**31 or max(factors, default=0) >= LARGE_FACTOR
        self._translated = executable.translated(may_wrap or executable.has_large_factor)
        self._max_steps = _STEPS_ALWAYS_ALLOWED + sum(argument.tensor.numel() for argument in tensors)

    def run(self, coverage: Coverage, max_loop_steps: int | None) -> None:
        hits = [0] * len(self._translated.stretches)
        try:
            with np.errstate(all="ignore"):
                program = self._translated.bind(self, hits, *self._grid, *self._values)
                if self._translated.pauses:
                    Scheduler(self, max_loop_steps or self._max_steps).run(self._tasks(program))
                    return
                for number, ids in enumerate(self._programs()):
                    self.enter(number, {}, {})
                    program(*ids, self._undefined, self._wraps)
        finally:
            coverage.record(self._translated.stretches, hits)

    def _programs(self) -> Iterator[Grid]:
        return ((x, y, z) for z in range(self._grid[2]) for y in range(self._grid[1]) for x in range(self._grid[0]))

    def _tasks(self, program: Callable[..., Any]) -> Iterator[Task]:
        for number, ids in enumerate(self._programs()):
            undefined: Labels = {}
            wraps: Wraps = {}
            yield Task(number, undefined, wraps, program(*ids, undefined, wraps))

    def enter(self, number: int, undefined: Labels, wraps: Wraps) -> None:
        self._number, self._undefined, self._wraps = number, undefined, wraps
        self.memory.enter(number)

    def _ids(self, number: int) -> Grid:
        rest, x = divmod(number, self._grid[0])
        z, y = divmod(rest, self._grid[1])
        return x, y, z

    def _found(self, severity: Literal["error", "warning"], **details: Any) -> None:
        finding = Finding(severity=severity, program=self._ids(self._number), **details)
        if severity == "error":
            raise KernelFault(finding)
        self._warn(finding)

    def fail(self, kind: str, message: str, location: Location | None) -> NoReturn:
        program = self._ids(self._number)
        raise KernelFault(
            Finding(kind=kind, message=f"in program {program}, {message}", location=location, program=program)
        )

    def report(self, fault: _core.Fault, site: int, pointer: int, other_site: int, other_program: int) -> None:
        access, place = self._translated.accesses[site], self.tensors.describe(pointer)
        other = self._translated.accesses[other_site] if other_site >= 0 else None
        this = f"program {self._ids(self._number)} {access.verb} {place.text}"
        severity: Literal["error", "warning"] = "error"
        if fault == _core.Fault.outside:
            where = ", in a gap between its elements" if place.is_gap else ", outside the tensor"
            kind, message = "out-of-bounds", this + (where if place.argument else "")
        elif fault == _core.Fault.read_only:
            kind, message = "input-modified", f"{this}, but that tensor is an input"
        elif fault == _core.Fault.hidden_lane_outside:
            kind, severity = "masked-lane-out-of-bounds", "warning"
            message = f"Ascend's compiler touches every lane of this access, so in a masked-off lane {this}"
        elif other and fault == _core.Fault.race:
            both_write = " with a different value" if access.written and other.written else ""
            kind = "race"
            message = f"{this}, which program {self._ids(other_program)} {other.verb}{both_write} at {other.location}"
        else:
            kind, severity = "masked-store-overlap", "warning"
            message = (
                f"Ascend's compiler makes this masked store rewrite its whole block, so a masked-off lane can undo "
                f"program {self._ids(other_program)}'s write to {place.text} at {other and other.location}"
            )
        details = {"location": access.location, "other_location": other and other.location}
        self._found(severity, kind=kind, message=message, argument=place.argument, index=place.index, **details)

    def touches_hidden_lanes(self, site: int) -> bool:
        return self._device.touches_hidden_lanes(self._translated.accesses[site].operation)

    def divides_in_floats(self, operation: Operation) -> bool:
        return self._device.divides_in_floats(operation)

    def read_unwritten(self, site: int, lanes: Array, pointer: int) -> None:
        access, place = self._translated.accesses[site], self.tensors.describe(pointer)
        description = f"never-written memory, such as {place.text}"
        origin = Origin(
            "undefined-value", "error", description, access.location, place.argument, place.index, access.address
        )
        self._origins.mark(self._undefined, access.result or "", lanes, origin)
        # An atomic sum or maximum puts what it read back into memory.
        if access.written and access.operation.name == "tt.atomic_rmw":
            self.require_defined([access.result or ""], True, "a result", access.location)

    def check_hazard(self, hazard: Hazard, result: str, *operands: Any) -> None:
        lanes = hazard.lanes(*operands)
        if lanes is not None and np.any(lanes) and hazard.applies(self):
            self._origins.mark(self._undefined, result, lanes, hazard.origin)

    def require_defined(self, names: Sequence[str], live: Any, use: str, location: Location | None) -> None:
        labels = (np.max(self._undefined[name] * live) for name in names if name in self._undefined)
        self._report_undefined(int(max(labels, default=0)), use, location)

    def _report_undefined(self, label: int, use: str, location: Location | None) -> None:
        if not label:
            return
        origin = self._origins[label]
        source = f"it comes from {origin.description}, at {origin.location}"
        message = f"in program {self._ids(self._number)}, an undefined value reaches {use}: {source}"
        if origin.severity == "warning":
            message = f"{origin.description} reaches {use} at {location}, in program {self._ids(self._number)}"
            location, other = origin.location, location
        else:
            other = origin.location
        details = {"argument": origin.argument, "index": origin.index, "other_location": other}
        self._found(origin.severity, kind=origin.kind, message=message, location=location, **details)

    def check_defined(self, site: int, live: Any) -> None:
        """Runs before an access, while any variable of the program has undefined lanes."""
        access = self._translated.accesses[site]
        if access.mask:
            self.require_defined([access.mask], True, "a mask", access.location)
        self.require_defined([name for name, _ in access.address], live, "an address", access.location)
        for name in filter(self._undefined.__contains__, access.written):
            labels = self._origins.without_written_back(self._undefined[name] * live, access.address)
            self._report_undefined(int(labels.max()), "a result", access.location)
        if access.result:
            self._undefined.pop(access.result, None)
            if access.fill in self._undefined:
                self._undefined[access.result] = np.where(live, DEFINED, self._undefined[access.fill])

    def check_wraps(self, site: int, live: Any, parts: Sequence[Any]) -> None:
        access = self._translated.accesses[site]
        wrapped = [(self._wraps[name], scale) for name, scale in access.address if name in self._wraps]
        shortfall = np.asarray(sum(wrap.shortfall * scale for wrap, scale in wrapped) * np.asarray(live))
        if shortfall.any():
            start = self.tensors.describe(parts[0])
            message = (
                f"32-bit arithmetic wraps here, and program {self._ids(self._number)} then {access.verb} "
                f"`{start.argument or 'memory'}` at the wrong address at {access.location}; "
                "convert to tl.int64 before multiplying or adding"
            )
            details = {"location": wrapped[0][0].location, "other_location": access.location}
            self._found("error", kind="offset-overflow", message=message, argument=start.argument, **details)
