"""Labels the lanes that break a hint, or that give random numbers a counter that has wrapped.

Such a lane is reported only if it is used. For instance, kernels often call `offsets % M` contiguous though it starts
again from 0 in the last block. That is harmless, since the store masks those lanes off.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ascend_sim._triton.executor import pointers
from ascend_sim._triton.executor.hints import Hint
from ascend_sim._triton.executor.overflow import Cause, ExactForm, Overflows
from ascend_sim._triton.executor.undefined import Origin, Rank
from ascend_sim._triton.executor.values import ADDRESS, AnyValue, Pointer, Value
from ascend_sim._triton.executor.writer import Hazard, Writer


def _checked(writer: Writer, value: Value, hazards: Sequence[Hazard], context: Sequence[Value] = ()) -> Value:
    """The same value in a variable of its own, which the hazards label. They get the value, and then the context."""
    return writer.compute(
        f"{value.name}#{writer.fresh_name()}",
        [value, *context],
        value.type,
        value.extent,
        rule=lambda labels, values: labels[0],
        exact=None if context else ExactForm(lambda same: same),
        hazards=hazards,
        moves=True,
    )


def _origin(hint: Hint) -> Origin:
    return Origin("assertion", Rank.SUSPECT, hint.description, hint.location)


def with_hints(writer: Writer, value: AnyValue, hints: Sequence[Hint]) -> AnyValue:
    """Returns the same value, with labels on the lanes that break a hint."""
    if isinstance(value, Pointer):
        return _pointer_with_hints(writer, value, hints)
    if not isinstance(value, Value) or not value.type.is_integer:
        return value
    value = writer.whole(value)
    hazards = []
    for hint in hints:
        guard = "True" if value.type.shape else f"{value.name}%{max(hint.numbers[0], 1)}"
        hazards.append(Hazard(functools.partial(hint.broken_lanes, step=1), _origin(hint), guard))
    return _checked(writer, value, hazards)


def _pointer_with_hints(writer: Writer, pointer: Pointer, hints: Sequence[Hint]) -> Pointer:
    """For pointers, `multiple_of` counts bytes. The labels go on one more offset, which is 0."""
    assert pointer.type.pointee is not None
    step = pointer.type.pointee.item_size
    addresses = writer.whole(pointers.addresses(writer, pointer))
    code = f"launch.tensors.to_storage_offsets({writer.array(addresses)})"
    positions = writer.compute(code, [addresses], addresses.type, addresses.extent)

    def hazard(hint: Hint) -> Hazard:
        return Hazard(lambda zero, positions: hint.broken_lanes(positions, step), _origin(hint))

    zero = writer.whole(writer.constant(0, pointer.type.of("i64")))
    labelled = _checked(writer, zero, [hazard(hint) for hint in hints], [positions])
    if pointer.type.shape:
        return replace(pointer, offsets=(*pointer.offsets, (labelled, 1)))
    return replace(pointer, base=pointers.advance(writer, pointer.base, labelled, 1))


def random_counters(writer: Writer, counters: Sequence[Value]) -> list[Value]:
    """Checks the four words of a Philox counter."""
    overflows = Value("overflows", ADDRESS, None, writer.program_scope)
    checked = []
    for position, counter in enumerate(counters):
        others = [*counters[:position], *counters[position + 1 :]]
        checked.append(_checked(writer, counter, [_overflow_hazard(writer, counter.name)], [overflows, *others]))
    return checked


def _overflow_hazard(writer: Writer, name: str) -> Hazard:
    """Returns the hazard that this word of a random counter has wrapped."""

    def repeated_lanes(counter: Any, overflows: Overflows, *other_words: Any) -> Any:
        overflow = overflows[name]
        # A 64-bit counter is rightly cut in two, if its high half goes into another word.
        is_split = overflow.cause is Cause.CUT and any(np.any(word) for word in other_words)
        if overflow.cause is Cause.HASH or is_split:
            return None
        # Philox reads its counter as unsigned, so values up to 2**32 are all still different.
        exact = overflow.delta + counter
        return (overflow.delta != 0) & ((exact >= 2**32) | (exact < -(2**31)))

    description = (
        f"32-bit arithmetic wraps here, so the random numbers at {writer.location} repeat those of another counter "
        "(count in tl.int64, and give both halves to tl.philox)"
    )
    return Hazard(
        repeated_lanes,
        Origin("offset-overflow", Rank.SUSPECT, description, writer.location),
        guard=f"'{name}' in overflows",
        locate=lambda counter, overflows, *other_words: overflows[name].location,
    )
