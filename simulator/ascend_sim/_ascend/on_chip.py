"""Chooses the specialisations whose on-chip memory is worth planning."""

import math
import time
from collections import Counter
from dataclasses import dataclass, field

from ascend_sim import _cache
from ascend_sim._ascend.compiler import Compiler, Plan
from ascend_sim._chips import Chip
from ascend_sim._findings import Finding
from ascend_sim._frontend.lowered import Lowered

_BUFFERS = {"ub": "the unified buffer", "cbuf": "L1", "cc": "L0C", "ca": "L0A", "cb": "L0B"}


def _footprint(kernel: Lowered) -> int:
    """Orders specialisations by their blocks: the bytes of all that is loaded or computed, in rows of 32 bytes."""
    lazy = ("tt.splat", "tt.broadcast", "tt.expand_dims", "tt.addptr", "arith.constant", "ub.poison")
    types = (r.type for op in kernel.module.walk() if op.name not in lazy for r in op.results if r.type.shape)
    return max(
        (math.prod(t.shape[:-1]) * -(-t.shape[-1] * t.item_size // 32) for t in types if t.pointee is None), default=0
    )


@dataclass
class OnChipCheck:
    """Compiles each specialisation whose blocks are the largest of its kernel so far.

    Those that merely tie are compiled while the time budget lasts, and a cached plan is always used.
    """

    compiler: Compiler
    chip: Chip
    budget: float
    plans: dict[str, Plan | None] = field(default_factory=dict)
    unified_bytes: dict[str, int] = field(default_factory=dict)  # the most, by kernel
    _largest_fitting: Counter[object] = field(default_factory=Counter)
    _largest_tried: Counter[object] = field(default_factory=Counter)
    _overflowing: set[object] = field(default_factory=set)

    def plan(self, kernel: Lowered) -> Plan | None:
        if kernel.key not in self.plans:
            self.plans[kernel.key] = self._plan(kernel)
        return self.plans[kernel.key]

    def _plan(self, kernel: Lowered) -> Plan | None:
        key, size = _cache.digest("sized plan", kernel.key, self.compiler.version), _footprint(kernel)
        plan = _cache.read(key, Plan)
        if plan is None:
            is_record = self._largest_tried[kernel.location] < size and kernel.location not in self._overflowing
            is_in_doubt = size >= self._largest_fitting[kernel.location]
            if not (is_record or self.budget == math.inf or (self.budget > 0 and is_in_doubt)):
                return Plan(failure="some specialisations were past the time budget") if is_in_doubt else None
            start = time.monotonic()
            plan = _cache.remembered(key, Plan, lambda: self.compiler.plan(kernel, self.chip))
            self.budget -= time.monotonic() - start
        self._largest_tried[kernel.location] = max(size, self._largest_tried[kernel.location])
        if plan.unified_bytes:
            self.unified_bytes[kernel.name] = max(plan.unified_bytes, self.unified_bytes.get(kernel.name, 0))
        if plan.buffer:
            self._overflowing.add(kernel.location)
        elif not plan.failure:
            self._largest_fitting[kernel.location] = max(size, self._largest_fitting[kernel.location])
        return plan

    def finding(self, kernel: Lowered, plan: Plan) -> Finding:
        message = (
            f"{kernel.name} needs {plan.needed:,} bytes of {_BUFFERS.get(plan.buffer, plan.buffer)}, and "
            f"{self.chip.name} has {plan.available:,}, according to {self.compiler}: use smaller blocks"
        )
        return Finding(kind="on-chip-overflow", message=message, location=kernel.location)
