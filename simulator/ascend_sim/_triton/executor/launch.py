"""Runs one launch, and turns what the memory core and the generated code notice into findings."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import torch

from ascend_sim import _core
from ascend_sim._device import outputs, reads
from ascend_sim._session.coverage import Coverage
from ascend_sim._session.findings import Finding, Location, Unsupported
from ascend_sim._session.record import RecordEntry
from ascend_sim._session.session import Session
from ascend_sim._triton.ascend_checks.lowering import DeviceLowering
from ascend_sim._triton.executor.kernel import LARGE_FACTOR, Executable
from ascend_sim._triton.executor.memory_faults import describe_conflict, describe_own_fault
from ascend_sim._triton.executor.operations.elementwise import ROUND
from ascend_sim._triton.executor.overflow import Overflow, Overflows
from ascend_sim._triton.executor.reporter import Grid, Reporter
from ascend_sim._triton.executor.scheduler import Scheduler, Task
from ascend_sim._triton.executor.tensors import Argument, Tensors
from ascend_sim._triton.executor.translator import Access
from ascend_sim._triton.executor.undefined import Labels
from ascend_sim._triton.executor.uses import Uses
from ascend_sim._triton.executor.values import Array, register_type, wrap
from ascend_sim._triton.executor.writer import Hazard
from ascend_sim._triton.ir.nodes import Operation
from ascend_sim._triton.ir.types import Type
from ascend_sim._triton.pointer_objects import Shifted

KernelArgument = torch.Tensor | Shifted | int | float
_STEPS_ALWAYS_ALLOWED = 250_000
# Of a loop that a sampled launch must run in full.
_MOST_SAMPLED_STEPS = 256


def _scalar(value: int | float, type: Type) -> Any:
    """Converts a number that is passed to a kernel to the type of its parameter."""
    if type.is_integer:
        return bool(value) if type.bits == 1 else wrap(int(value), type.bits)
    return ROUND.get(type.element, register_type(type).type)(value)


class Launch:
    """One launch of a kernel. The generated code and the memory core call its public methods."""

    def __init__(
        self,
        executable: Executable,
        grid: Grid,
        arguments: Mapping[str, KernelArgument],
        device: DeviceLowering,
        session: Session,
    ) -> None:
        self._grid = grid
        self._device = device
        self._reporter = Reporter(grid, session.warn, session.goes_past)
        self._session = session
        self._atomics = executable.atomics
        self._location = executable.lowered.location
        self._overflows: Overflows = {}
        self.memory = _core.Memory(self)
        tensors = []
        for (name, value), may_write in zip(arguments.items(), executable.may_write, strict=True):
            if isinstance(value, torch.Tensor):
                tensors.append(Argument(name, value, may_write))
            elif isinstance(value, Shifted):
                tensors.append(Argument(name, value.tensor, may_write))
        self.written = [argument for argument in tensors if argument.is_written]
        self.tensors = Tensors(self.memory, tensors, executable.narrowest_cast, may_race=math.prod(grid) > 1)
        self._values = []
        for (name, value), parameter in zip(arguments.items(), executable.parameters):
            if isinstance(value, torch.Tensor):
                self._values.append(self.tensors.pointers[name])
            elif isinstance(value, Shifted):
                self._values.append(self.tensors.pointers[name] + value.shift)
            else:
                self._values.append(_scalar(value, parameter.type))
        self._translated = executable.translated(tracks_overflow=self._may_overflow(executable))
        self._max_steps = _STEPS_ALWAYS_ALLOWED + sum(argument.tensor.numel() for argument in tensors)
        self.uses = Uses(self._reporter, self.memory, self.tensors, self._translated.accesses)

    def _may_overflow(self, executable: Executable) -> bool:
        """Says whether 32-bit arithmetic could wrap. Only then is it tracked, since tracking is slow."""
        if self._session.is_sampling:
            return True
        if self.tensors.largest_span >= 2**31 or executable.has_large_factor or executable.draws_random_numbers:
            return True
        for value, parameter in zip(self._values, executable.parameters):
            if parameter.type.element == "i32" and abs(value) >= LARGE_FACTOR:
                return True
        return False

    def run(self, coverage: Coverage) -> None:
        """Runs every program, and adds the lines that ran to `coverage`, even if a fault stops the launch."""
        hits = [0] * len(self._translated.coverage_blocks)
        try:
            with np.errstate(all="ignore"):
                program = self._translated.bind(self, hits, *self._grid, *self._values)
                if self._translated.pauses:
                    self._run_with_pauses(program)
                else:
                    self._run_in_turn(program)
            self.uses.finish()
            self._hint_at_order()
            if self._session.options.check_host_reads:
                self._watch_outputs()
        finally:
            erased = self.tensors.keep_erasures()
            if self.uses.first_copy is not None and self._session.options.check_host_reads:
                reads.watch(erased, self.uses.first_copy)
            coverage.record(self._translated.coverage_blocks, hits)

    def _watch_outputs(self) -> None:
        """Has the host's reads checked, for each output that is still partly unwritten."""
        for argument in self.written:
            if outputs.is_newly_left_unwritten(argument.tensor):
                message = f"the kernel left elements of `{argument.name}` unwritten"
                finding = Finding(
                    kind="undefined-value", message=message, location=self._location, argument=argument.name
                )
                reads.watch_output(argument.tensor, finding)

    def _hint_at_order(self) -> None:
        """Records a hint if the kernel stores an atomic's result.

        Explains a wrong result, should one follow. Whether the order makes it wrong, only its user can tell.
        """
        if not self._atomics.can_see_order or math.prod(self._grid) < 2:
            return
        if atomic := self._atomics.stored_ticket:
            message = "the kernel stores a result of this atomic, which may depend on the order of programs; a device"
            message += " keeps no order, and the simulator ran them from the last to the first"
            hint = Finding(kind="race", severity="warning", message=message, location=atomic.location)
            self._session.record.add(RecordEntry(hint=hint))

    def _run_with_pauses(self, program: Callable[..., Any]) -> None:
        max_steps = self._session.options.max_loop_steps or self._max_steps
        if self._session.is_sampling:
            max_steps = _MOST_SAMPLED_STEPS
        Scheduler(self, self._session, max_steps).run(self._tasks(program))

    def _run_in_turn(self, program: Callable[..., Any]) -> None:
        """Runs programs that never pause, which can share their dictionaries."""
        labels = self.uses.labels
        overflows = self._overflows
        enter = self.memory.enter
        for number, (x, y, z) in self._programs():
            self._reporter.number = number
            enter(number)
            program(x, y, z, labels, overflows)
            if labels or overflows:
                labels.clear()
                overflows.clear()

    def _programs(self) -> Iterable[tuple[int, Grid]]:
        """Gives each program's number and ids.

        A kernel that can see the order of its programs gets the last one first. A device promises no order, and a
        kernel that wrongly counts on one counts on the rising one.
        """
        columns, rows, layers = (self.steps(range(size)) for size in self._grid)
        width, height, _ = self._grid
        programs = (((z * height + y) * width + x, (x, y, z)) for z, y, x in itertools.product(layers, rows, columns))
        return reversed(list(programs)) if self._atomics.can_see_order else programs

    def steps(self, steps: range, carries_integers: bool = False) -> Sequence[int]:
        """Gives the steps of a loop or a grid that are to run. A sampled launch runs only the first and the last."""
        if not self._session.is_sampling or len(steps) <= 2:
            return steps
        if not carries_integers:
            return steps[0], steps[-1]
        # With steps left out, those integers would be wrong, and so would the addresses that come from them.
        if len(steps) > _MOST_SAMPLED_STEPS:
            raise Unsupported(f"a loop that carries integers from step to step has {len(steps):,} steps")
        return steps

    def _tasks(self, program: Callable[..., Any]) -> Iterator[Task]:
        for number, ids in self._programs():
            undefined: Labels = {}
            overflows: Overflows = {}
            yield Task(number, undefined, overflows, program(*ids, undefined, overflows))

    def enter(self, number: int, undefined: Labels, overflows: Overflows) -> None:
        self._reporter.number = number
        self.uses.labels = undefined
        self._overflows = overflows
        self.memory.enter(number)

    def _finding(self, kind: str, message: str, location: Location | None) -> Finding:
        return self._reporter.finding(kind, f"in program {self._reporter.program}, {message}", location)

    def fail(self, kind: str, message: str, location: Location | None) -> NoReturn:
        self._reporter.stop(self._finding(kind, message, location))

    def fail_assertion(self, message: str, location: Location | None) -> None:
        if not self._reporter.has_passed("assertion", location):
            self._reporter.report(self._finding("assertion", message, location))

    def report(self, fault: _core.Fault, site: int, pointer: int, other_site: int, other_program: int) -> None:
        """Reports a fault that the memory core has noticed. The core goes on if this returns."""
        access = self._translated.accesses[site]
        place = self.tensors.describe(pointer)
        if other_site < 0:
            finding = describe_own_fault(self._reporter, fault, access, place)
        else:
            other = self._translated.accesses[other_site]
            other_ids = self._reporter.ids_of(other_program)
            finding = describe_conflict(self._reporter, fault, access, place, other, other_ids)
        if fault == _core.Fault.write_protected:
            self._reporter.stop(finding)
        self._reporter.report(finding)
        if fault == _core.Fault.outside:
            self.uses.known_outside[site] = finding

    def read_doubtful(self, doubt: _core.Doubt, site: int, lanes: Array, pointer: int) -> None:
        self.uses.read_doubtful(doubt, site, lanes, pointer)

    def touches_masked_lanes(self, site: int) -> bool:
        return self._device.touches_masked_lanes(self._translated.accesses[site].operation)

    def divides_in_floats(self, operation: Operation) -> bool:
        return self._device.divides_in_floats(operation)

    def check_hazard(self, hazard: Hazard, result: str, *operands: Any) -> None:
        """Labels the lanes of a result that the hazard applies to."""
        lanes = hazard.lanes(*operands)
        if lanes is not None and np.any(lanes) and hazard.applies(self):
            origin = replace(hazard.origin, location=hazard.locate(*operands)) if hazard.locate else hazard.origin
            self.uses.mark(result, lanes, origin)

    def check_overflow(self, site: int, live: Any, parts: Sequence[Any]) -> None:
        """Stops the launch if wrapped arithmetic has reached the mask of an access, or a live lane's address."""
        access = self._translated.accesses[site]
        base = parts[0]
        in_address = [(self._overflows[name], scale) for name, scale in access.address if name in self._overflows]
        delta = sum(overflow.delta * scale for overflow, scale in in_address)
        if np.logical_and(delta, live).any():
            first_overflow, _ = in_address[0]
            self._stop_at_overflow(access, base, first_overflow, "at the wrong address")
        if access.mask in self._overflows:
            self._stop_at_overflow(access, base, self._overflows[access.mask], "with the wrong mask")

    def _stop_at_overflow(self, access: Access, base: int, overflow: Overflow, mistake: str) -> NoReturn:
        """Reports the line at which the arithmetic wrapped, and the access that it spoiled."""
        argument = self.tensors.describe(base).argument
        message = (
            f"32-bit arithmetic wraps here, and program {self._reporter.program} then {access.verb} "
            f"`{argument or 'memory'}` {mistake} at {access.location}; "
            "convert to tl.int64 before multiplying or adding"
        )
        details = {"argument": argument, "other_location": access.location}
        self._reporter.stop(self._reporter.finding("offset-overflow", message, overflow.location, **details))
