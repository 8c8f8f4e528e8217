"""Puts into words what the memory core has noticed."""

from ascend_sim._core import Fault
from ascend_sim._session.findings import Finding
from ascend_sim._triton.executor.reporter import Grid, Reporter
from ascend_sim._triton.executor.tensors import Place
from ascend_sim._triton.executor.translator import Access

_UNREAD_SLOT = ". If this is a slot for padding that nobody reads, declare it with `ascend_sim.mark_unread`"
_POLLED_FLAG = ". If this is a flag that a program waits for, set it with `tl.atomic_xchg`, which orders the programs"


def _is_volatile_load(access: Access) -> bool:
    return access.synchronising and not access.written


def describe_own_fault(reporter: Reporter, fault: Fault, access: Access, place: Place) -> Finding:
    """Describes a fault that involves one program."""
    action = f"program {reporter.program} {access.verb} {place.text}"
    severity = "error"
    if fault == Fault.outside:
        kind = "out-of-bounds"
        message = action
        if place.argument:
            message += ", in a gap between its elements" if place.is_gap else ", outside the tensor"
    elif fault == Fault.lanes_collide:
        kind = "race"
        message = f"{action} from two lanes of one store, with different values"
        if access.has_loaded_address:
            message += _UNREAD_SLOT
    elif fault == Fault.masked_lane_outside:
        kind = "masked-lane-out-of-bounds"
        severity = "warning"
        message = f"Ascend's compiler touches every lane of this access, so in a masked-off lane {action}"
    else:
        kind = "input-modified"
        message = f"{action}, but that tensor is an input"
    return reporter.finding(
        kind, message, access.location, severity=severity, argument=place.argument, index=place.index
    )


def describe_conflict(
    reporter: Reporter, fault: Fault, access: Access, place: Place, other: Access, other_program: Grid
) -> Finding:
    """Describes a fault between the accesses of two programs."""
    if fault == Fault.race:
        kind = "race"
        severity = "error"
        message = f"program {reporter.program} {access.verb} {place.text}, which program {other_program} {other.verb}"
        if access.written and other.written and access.synchronising == other.synchronising:
            message += " with a different value"
        message += f" at {other.location}"
        if access is other and access.has_loaded_address:
            message += _UNREAD_SLOT
        if _is_volatile_load(access) or _is_volatile_load(other):
            message += _POLLED_FLAG
    else:
        kind = "masked-store-overlap"
        severity = "warning"
        message = (
            f"Ascend's compiler makes this masked store rewrite its whole block, so a masked-off lane can undo "
            f"program {other_program}'s write to {place.text} at {other.location}"
        )
    return reporter.finding(
        kind,
        message,
        access.location,
        severity=severity,
        other_location=other.location,
        argument=place.argument,
        index=place.index,
    )
