"""Asks Ascend's lowering and compiler whether they accept a kernel, and turns their answers into findings."""

import math
import time
from collections import Counter
from dataclasses import dataclass, field

from ascend_sim._session import cache
from ascend_sim._session.chips import Chip
from ascend_sim._session.findings import Finding
from ascend_sim._session.session import Compilations
from ascend_sim._triton.ascend_checks import likeness
from ascend_sim._triton.ascend_checks.compiler import Compiler, MemoryPlan
from ascend_sim._triton.ascend_checks.diagnosis import Rejection
from ascend_sim._triton.ascend_checks.lowering import linalg_of
from ascend_sim._triton.lowered import Lowered

# The compiler pads each row of a block to a multiple of this.
_UNIT_BYTES = 32
_BUFFERS = {"ub": "the unified buffer", "cbuf": "L1", "cc": "L0C", "ca": "L0A", "cb": "L0B"}


@dataclass(frozen=True)
class Verdict:
    """What Ascend's tools say of a specialisation. If every field is None, nothing speaks against it."""

    overflow: Finding | None = None
    # Only a warning, since the user's versions of the tools may accept what these reject.
    warning: Finding | None = None
    not_checked: str | None = None


def _footprint(kernel: Lowered) -> int:
    """Returns the size of a specialisation's largest block, in units of 32 bytes."""
    largest = 0
    for block in likeness.blocks(kernel):
        *outer_sizes, width = block.shape
        units_in_row = math.ceil(width * block.item_size / _UNIT_BYTES)
        largest = max(largest, math.prod(outer_sizes) * units_in_row)
    return largest


def _rejected(kernel: Lowered, tool: str, rejection: Rejection) -> Finding:
    """Makes the warning that a tool has rejected the kernel."""
    in_the_kernel = (location for location in rejection.locations if not kernel.is_library(location.file))
    if kernel.uses_later_names:
        advice = "The kernel is written for a later version, which may accept it"
    else:
        advice = "It cannot run on an NPU with this version"
    return Finding(
        kind="compiler-rejection",
        severity="warning",
        message=f"{tool} rejects {kernel.name}: {rejection.message.rstrip('.')}. {advice}",
        location=next(in_the_kernel, kernel.location),
    )


def _for_later_versions(kernel: Lowered, verdict: Verdict) -> Verdict:
    """Says that a kernel needs a later version, if it does. A rejection by these tools then proves nothing."""
    if not kernel.output.later_additions:
        return verdict
    additions = " and ".join(kernel.output.later_additions)
    reason = f"whether {kernel.name} compiles: it needs triton-ascend 3.2.1 or later for {additions}"
    is_rejected = verdict.warning is not None and verdict.warning.kind == "compiler-rejection"
    return Verdict(verdict.overflow, None if is_rejected else verdict.warning, not_checked=reason)


@dataclass
class Toolchain:
    """Chooses the specialisations that are worth the tools' time.

    Each is lowered if it has a new structure, or a new argument that is 1. Each whose blocks are the largest of its
    kernel so far is compiled, and with `every_layout` the first of each layout. Those that tie are compiled while the
    time budget lasts, and smaller ones of a new structure while half of it does.
    """

    compiler: Compiler | None
    chip: Chip
    budget: float
    compilations: Compilations
    every_layout: bool = False
    _seconds_spent: float = 0.0
    _verdicts: dict[str, Verdict] = field(default_factory=dict)
    _lowered_structures: set[str] = field(default_factory=set)
    _lowered_ones: set[tuple[str, str]] = field(default_factory=set)  # as a kernel's family and an argument
    _tried_layouts: set[str] = field(default_factory=set)
    _compiled_structures: set[str] = field(default_factory=set)
    _largest_fitting: Counter[object] = field(default_factory=Counter)
    _largest_tried: Counter[object] = field(default_factory=Counter)
    _overflowing: set[object] = field(default_factory=set)

    def verdict(self, kernel: Lowered) -> Verdict:
        """Returns the verdict on a specialisation. The tools are asked about each at most once."""
        if kernel.key not in self._verdicts:
            if self.compiler is not None:
                self.compilations.was_planned[kernel.key] = False
            structure = likeness.structure(kernel.general or kernel)
            verdict = self._lower(kernel, structure) or self._compile(kernel, structure)
            self._verdicts[kernel.key] = _for_later_versions(kernel, verdict)
        return self._verdicts[kernel.key]

    def _lower(self, kernel: Lowered, structure: str) -> Verdict | None:
        """Returns a verdict if the lowering stops."""
        ones = {(kernel.family, name) for name in kernel.passed_ones}
        if structure in self._lowered_structures and ones <= self._lowered_ones and self.budget != math.inf:
            return None
        linalg = linalg_of(kernel)
        if linalg.rejection:
            return Verdict(warning=_rejected(kernel, f"the lowering of {kernel.installation}", linalg.rejection))
        if linalg.failure:
            return Verdict(not_checked=f"whether {kernel.name} compiles: its lowering stopped with {linalg.failure}")
        self._lowered_structures.add(structure)
        self._lowered_ones |= ones
        return None

    def _compile(self, kernel: Lowered, structure: str) -> Verdict:
        """Gets the memory plan from the cache, or from the compiler if the specialisation is worth its time."""
        compiler = self.compiler
        if compiler is None:
            return Verdict(not_checked="on-chip memory: it needs the `compiler` extra")
        key = cache.digest("plan", kernel.key, compiler.version)
        size = _footprint(kernel.general or kernel)
        plan = cache.read(key, MemoryPlan)
        if plan is None:
            if skipped := self._skip(kernel, structure, size):
                return skipped
            # This specialisation may not have been lowered yet.
            self._lowered_structures.discard(structure)
            if stopped := self._lower(kernel, structure):
                return stopped
            start = time.monotonic()
            plan = cache.get_or_compute(key, MemoryPlan, lambda: compiler.plan(kernel, self.chip))
            self._seconds_spent += time.monotonic() - start
        self._note(kernel, structure, size, plan)
        return self._read(kernel, plan)

    def _skip(self, kernel: Lowered, structure: str, size: int) -> Verdict | None:
        """Returns a verdict if this specialisation is not to be compiled."""
        layout = self._layout_key(kernel)
        # Another process of the same check may have planned it.
        layout_fits = cache.read(layout, bool)
        if self.every_layout and not layout_fits and layout not in self._tried_layouts:
            return None
        is_largest = size > self._largest_tried[kernel.location] and kernel.location not in self._overflowing
        if is_largest or kernel.location not in self._largest_tried or self.budget == math.inf:
            return None
        if size >= self._largest_fitting[kernel.location]:
            if self._seconds_spent < self.budget:
                return None
            if not layout_fits:
                return Verdict(
                    not_checked=f"on-chip memory of {kernel.name}: some specialisations were past the time budget"
                )
        if structure in self._compiled_structures:
            return Verdict()
        if self._seconds_spent < self.budget / 2:
            return None
        return Verdict(not_checked=f"whether {kernel.name} compiles: some specialisations were past the time budget")

    def _layout_key(self, kernel: Lowered) -> str:
        return cache.digest(likeness.layout(kernel.general or kernel), self.compiler and self.compiler.version)

    def _note(self, kernel: Lowered, structure: str, size: int, plan: MemoryPlan) -> None:
        """Remembers a plan, which decides what later specialisations are compiled."""
        self.compilations.was_planned[kernel.key] = not (plan.rejection or plan.failure)
        layout = self._layout_key(kernel)
        self._tried_layouts.add(layout)
        self._largest_tried[kernel.location] = max(size, self._largest_tried[kernel.location])
        if plan.unified_bytes:
            on_chip_bytes = self.compilations.on_chip_bytes
            on_chip_bytes[kernel.name] = max(plan.unified_bytes, on_chip_bytes.get(kernel.name, 0))
        if plan.buffer:
            self._overflowing.add(kernel.location)
        elif not (plan.failure or plan.rejection or plan.turned_off):
            self._largest_fitting[kernel.location] = max(size, self._largest_fitting[kernel.location])
            self._compiled_structures.add(structure)
            if not cache.read(layout, bool):
                cache.write(layout, True)

    def _read(self, kernel: Lowered, plan: MemoryPlan) -> Verdict:
        """Turns a plan into a verdict."""
        if plan.failure:
            return Verdict(not_checked=f"on-chip memory of {kernel.name}: {plan.failure}")
        if plan.rejection:
            return Verdict(warning=_rejected(kernel, str(self.compiler), plan.rejection))
        if plan.buffer:
            message = (
                f"{kernel.name} needs {plan.needed:,} bytes of {_BUFFERS.get(plan.buffer, plan.buffer)}, and "
                f"{self.chip.name} has {plan.available:,}, according to {self.compiler}: use smaller blocks"
            )
            return Verdict(overflow=Finding(kind="on-chip-overflow", message=message, location=kernel.location))
        if plan.turned_off:
            message = (
                f"{kernel.name} overflows the on-chip memory of {self.chip.name}, and fits only after {self.compiler} "
                f"retries without {' and '.join(plan.turned_off)}. A compiler that does not retry refuses it: "
                "use smaller blocks"
            )
            if "auto-multi-buffer" in plan.turned_off:
                message += ", or launch with multibuffer=False"
            retry = Finding(kind="on-chip-retry", severity="warning", message=message, location=kernel.location)
            return Verdict(warning=retry)
        return Verdict()
