"""Asks Ascend's real lowering, from TTIR to linalg, what the device does with an operation."""

import functools
import re
import subprocess
from collections.abc import Callable

import msgspec

from ascend_sim._session import cache
from ascend_sim._session.chips import Chip
from ascend_sim._session.session import Session
from ascend_sim._triton.ascend_checks.diagnosis import (
    ATTEMPTS,
    Rejection,
    is_bare_crash,
    rejection_in,
    repeated_crash,
    why_not_run,
)
from ascend_sim._triton.ascend_checks.likeness import outline
from ascend_sim._triton.ir.nodes import Operation
from ascend_sim._triton.ir.parser import SourcePositions
from ascend_sim._triton.lowered import Lowered

_Position = tuple[str, int, int]
_LINE = re.compile(r"( *)(?:(%\w+) = )?(\S+) ?(.*?)(?: (loc\(#loc\d*\)))?$")


class Linalg(msgspec.Struct):
    """The lowered text; or why the lowering refused the kernel; or, as a failure, why it could not run."""

    text: str = ""
    failure: str = ""
    rejection: Rejection | None = None


class _Behaviour(msgspec.Struct):
    """The positions of the operations that the device does otherwise than Triton's language says."""

    whole_block_reads: set[_Position] = set()
    float_divisions: set[_Position] = set()
    failure: str = ""


def _run_lowering(kernel: Lowered) -> Linalg:
    """Lowers a kernel to linalg, and tells a rejection from a failure to run."""
    # The adapter now and then segfaults on a module that it otherwise lowers.
    for _ in range(ATTEMPTS):
        try:
            return Linalg(kernel.make_linalg())
        except subprocess.CalledProcessError as error:
            status = error.returncode
            log = (error.stderr or b"").decode(errors="replace")
        except Exception as error:
            return Linalg(failure=repr(error)[:200])
        if not is_bare_crash(log, status):
            break
    if rejection := rejection_in(log, status) or repeated_crash(log, status):
        return Linalg(rejection=rejection)
    return Linalg(failure=why_not_run(log, status))


@functools.lru_cache(maxsize=8)
def linalg_of(kernel: Lowered) -> Linalg:
    """Returns the kernel's linalg form. It is also cached in memory, since a failure is not kept on disk."""
    return cache.get_or_compute(cache.digest("linalg", kernel.key), Linalg, lambda: _run_lowering(kernel))


def _read_behaviour(linalg: Linalg) -> _Behaviour:
    """Finds the hazards in a kernel's linalg text.

    A masked access is safe where the lowering copies a subview or puts it under a condition of its own.
    """
    if linalg.rejection:
        return _Behaviour(failure=linalg.rejection.message)
    behaviour = _Behaviour(set(), set(), linalg.failure)
    positions = SourcePositions(linalg.text)
    subviews: set[str] = set()
    reads: list[_Position] = []
    conditions: dict[int, int] = {}  # by indentation: how many reads came before the open `scf.if`
    for line in filter(None, map(_LINE.match, linalg.text.splitlines())):
        indent, result, name, rest, location = line.groups("")
        found = positions.resolve(location)
        position = ("", 0, 0)
        if found:
            source_line, column = found
            position = (*source_line, column)
        if name == "memref.subview":
            subviews.add(result)
        else:
            subviews.discard(result)
        if name == "scf.if":
            conditions[len(indent)] = len(reads)
        elif name == "}" and location and len(indent) in conditions:
            first = conditions.pop(len(indent))
            reads[first:] = [read for read in reads[first:] if read != position]
        elif name == "memref.load" or (name == "memref.copy" and rest.partition(",")[0] not in subviews):
            reads.append(position)
        elif name == "arith.divsi" and re.search(r"tensor<[\dx]+xi32>$", rest):
            behaviour.float_divisions.add(position)
    behaviour.whole_block_reads = set(reads)
    return behaviour


class DeviceLowering:
    """Says which hazards apply to an operation of one kernel.

    Lowering takes as long as many launches, so specialisations with one outline share the answer that all is well.
    An answer that would raise a warning is always confirmed on the specialisation itself.
    """

    def __init__(self, kernel: Lowered, session: Session) -> None:
        self._kernel = kernel
        self._session = session

    def touches_masked_lanes(self, operation: Operation) -> bool:
        is_plain = operation.name in ("tt.load", "tt.store") and not operation.attributes.get("boundaryCheck")
        return is_plain and self._applies(operation, lambda behaviour: behaviour.whole_block_reads)

    def divides_in_floats(self, operation: Operation) -> bool:
        return self._applies(operation, lambda behaviour: behaviour.float_divisions)

    def _applies(self, operation: Operation, positions: Callable[[_Behaviour], set[_Position]]) -> bool:
        """Says whether the operation is at one of the positions that `positions` picks."""
        if not self._kernel.is_ascend or operation.location is None:
            return False
        position = (*operation.location, operation.column)
        with self._session.activity("compiling"):
            # A constant only simplifies an access, so the more general kernel has every hazard of this one.
            behaviour = _behaviour(self._kernel.general or self._kernel, self._session.chip, shared=True)
            if behaviour.failure or position in positions(behaviour):
                behaviour = _behaviour(self._kernel, self._session.chip, shared=False)
        if behaviour.failure:
            reason = f"Ascend's hazards in {self._kernel.name}: its lowering stopped with {behaviour.failure}"
            self._session.record.note_not_checked(reason)
        return position in positions(behaviour)


@functools.lru_cache(maxsize=512)
def _behaviour(kernel: Lowered, chip: Chip, shared: bool) -> _Behaviour:
    key = cache.digest("behaviour", chip, outline(kernel) if shared else kernel.key)
    return cache.get_or_compute(key, _Behaviour, lambda: _read_behaviour(linalg_of(kernel)))
