"""Pointers, and the loads, stores and atomics that go through the checked memory core."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ascend_sim import _core
from ascend_sim._session.findings import Unsupported
from ascend_sim._triton.executor import atomics, pointers, undefined
from ascend_sim._triton.executor.operations.casts import reinterpreted
from ascend_sim._triton.executor.operations.elementwise import elementwise
from ascend_sim._triton.executor.table import translates
from ascend_sim._triton.executor.translator import Access, Translator
from ascend_sim._triton.executor.values import ADDRESS, BlockPointer, Pointer, Value
from ascend_sim._triton.executor.writer import Hazard
from ascend_sim._triton.ir.attributes import PAD_WITH_NAN
from ascend_sim._triton.ir.nodes import Operation
from ascend_sim._triton.ir.types import Type


def _pointee(pointer: Pointer | BlockPointer) -> Type:
    assert pointer.type.pointee is not None
    return pointer.type.pointee


@translates("tt.addptr")
def _add_to_pointer(translator: Translator, operation: Operation, pointer: Pointer, offset: Value) -> Pointer:
    """Adds a scalar to a pointer's base, or appends a block to its offsets."""
    scale = _pointee(pointer).item_size
    if offset.extent is None:
        return replace(pointer, base=pointers.advance(translator, pointer.base, offset, scale))
    if offset.type.bits < 32:
        offset = elementwise(translator, offset.type.of("i32"), [offset], "{0}.astype(np.int32)")
    return replace(pointer, offsets=(*pointer.offsets, (offset, scale)))


@translates("tt.make_tensor_ptr", "tt.make_tensor_descriptor")
def _make_block_pointer(translator: Translator, operation: Operation, base: Pointer, *numbers: Value) -> BlockPointer:
    rank = len(_pointee(replace(base, type=operation.type)).shape)
    offsets = numbers[2 * rank :] or (translator.constant(0, ADDRESS),) * rank
    pads_with_nan = operation.attributes.get("padding") == PAD_WITH_NAN
    return BlockPointer(operation.type, base.base, numbers[:rank], numbers[rank : 2 * rank], offsets, pads_with_nan)


@translates("tt.advance")
def _advance(translator: Translator, operation: Operation, pointer: BlockPointer, *steps: Value) -> BlockPointer:
    return replace(
        pointer, offsets=tuple(pointers.advance(translator, *pair, 1) for pair in zip(pointer.offsets, steps))
    )


def access(
    translator: Translator,
    operation: Operation,
    method: str,
    pointer: Pointer | BlockPointer,
    mask: Value | None,
    operands: Sequence[Value | None],
    *,
    checked_axes: Sequence[int] = (),
) -> Value:
    """Calls the core's `load`, `store` or `update`, whose last arguments are `operands`."""
    pointee = _pointee(pointer)
    type = pointee.with_shape(pointee.shape or pointer.type.shape)
    if type.is_fp8:
        return _access_as_bytes(translator, operation, method, pointer, mask, operands, checked_axes)
    kind = _core.Kind.__members__.get(type.element)
    if kind is None or len(type.shape) > _core.MAX_RANK:
        raise Unsupported(f"the simulator cannot access {type.element} blocks of shape {type.shape} in memory")
    if isinstance(pointer, Pointer):
        address = [(pointer.base, 1), *pointer.offsets]
        scales = [scale for _, scale in pointer.offsets]
    else:
        address = [(part, 1) for part in pointer.parts]
        scales = []
    if mask is not None and mask.constant is True:
        mask = None
    index = len(translator.output.accesses)
    result = translator.variable(type)
    update = atomics.update_of(operation)
    writes = method != "load"
    synchronising = atomics.is_synchronising(operation)
    acquires = translator.atomics.acquires(operation)
    returns_data = translator.atomics.returns_data(operation)
    site = _core.new_site(
        index, kind, type.shape, scales, checked_axes, update, writes, synchronising, acquires, returns_data
    )
    present = tuple(operand.name for operand in operands if operand is not None)
    translator.output.accesses.append(
        Access(
            verb={"load": "reads", "store": "writes", "update": "atomically updates"}[method],
            operation=operation,
            location=translator.location,
            address=tuple((part.name, scale) for part, scale in address),
            mask=mask.name if mask else None,
            written=() if method == "load" else present,
            fill=present[0] if method == "load" and present else None,
            result=None if method == "store" else result.name,
            synchronising=synchronising,
            accumulates=update not in (0, atomics.EXCHANGE, atomics.COMPARE_AND_SWAP),
            has_loaded_address=writes and translator.provenance.depends_on_a_load(operation.operands[0]),
        )
    )
    parts = f"({','.join(part.name for part, _ in address)},)"
    arrays = ",".join("None" if value is None else translator.array(value) for value in (mask, *operands))
    live = mask.name if mask else "True"
    if isinstance(pointer, BlockPointer):
        live = f"{translator.bind(_block_lanes)}({parts},{type.shape},{tuple(map(int, checked_axes))})"
    translator.emit(f"if undefined:launch.uses.check_access({index},{live})")
    if translator.tracks_overflow:
        translator.emit(f"if overflows:launch.check_overflow({index},{live},{parts})")
    code = f"{method}({translator.bind(site)},{parts},{arrays})"
    if not type.shape and method != "store":
        code += ".item()" if type.is_integer else "[()]"
    translator.emit(code if method == "store" else f"{result.name}={code}")
    return result


def _access_as_bytes(
    translator: Translator,
    operation: Operation,
    method: str,
    pointer: Pointer | BlockPointer,
    mask: Value | None,
    operands: Sequence[Value | None],
    checked_axes: Sequence[int],
) -> Value:
    """Loads or stores fp8, which the memory core knows only as bytes."""
    if method == "update":
        raise Unsupported("the simulator has no atomics on fp8")
    pointee = _pointee(pointer)
    to_bytes = replace(pointer, type=replace(pointer.type, pointee=pointee.of("i8")))
    as_bytes = [value and reinterpreted(translator, value, value.type.of("i8")) for value in operands]
    result = access(translator, operation, method, to_bytes, mask, as_bytes, checked_axes=checked_axes)
    if method == "store":
        return result
    return reinterpreted(translator, result, result.type.of(pointee.element))


def _block_lanes(parts: Sequence[int], shape: Sequence[int], checked_axes: Sequence[int]) -> object:
    """Gives the lanes of a block pointer that pass its boundary check."""
    live = np.ones(shape, bool)
    rank = len(shape)
    _base, *numbers = parts
    sizes = numbers[:rank]
    offsets = numbers[2 * rank :]
    for axis, lanes in enumerate(np.indices(shape, sparse=True)):
        if axis in checked_axes:
            position = lanes + offsets[axis]
            live &= (position >= 0) & (position < sizes[axis])
    return live


def _padding(translator: Translator, pointer: BlockPointer, with_nan: bool) -> list[Value | None]:
    return [translator.constant(math.nan, _pointee(pointer)) if with_nan else None]


@translates("tt.load")
def _load(
    translator: Translator,
    operation: Operation,
    pointer: Pointer | BlockPointer,
    mask: Value | None = None,
    other: Value | None = None,
) -> Value:
    """Translates a load. With `care_padding=False`, its masked-off lanes are undefined."""
    if isinstance(pointer, BlockPointer):
        padding = _padding(translator, pointer, operation.attributes.get("padding") == PAD_WITH_NAN)
        return access(
            translator, operation, "load", pointer, None, padding, checked_axes=operation.attributes["boundaryCheck"]
        )
    value = access(translator, operation, "load", pointer, mask, [other])
    # Ascend's front end omits `other` only for care_padding=False; upstream's omits it where Ascend's gives 0.
    if mask is None or other is not None or not translator.kernel.is_ascend:
        return value
    return _undefined_where_masked(translator, value, mask, "a masked-off lane of a load with care_padding=False")


def _undefined_where_masked(translator: Translator, value: Value, mask: Value, description: str) -> Value:
    """Returns the same value, with labels on its masked-off lanes."""
    hazard = Hazard(
        lambda _, live: np.logical_not(live),
        undefined.Origin("undefined-value", undefined.Rank.UNDEFINED, description, translator.location),
    )
    return translator.compute(f"({value.name})", [value, mask], value.type, value.extent, hazards=[hazard])


@translates("tt.store")
def _store(
    translator: Translator,
    operation: Operation,
    pointer: Pointer | BlockPointer,
    value: Value,
    mask: Value | None = None,
) -> None:
    """Translates a store through pointers or a block pointer."""
    access(
        translator,
        operation,
        "store",
        pointer,
        mask,
        [value],
        checked_axes=operation.attributes.get("boundaryCheck", ()),
    )


@translates("tt.atomic_rmw")
def _atomic(
    translator: Translator, operation: Operation, pointer: Pointer, value: Value, mask: Value | None = None
) -> Value:
    """Translates an atomic update. A masked-off lane reads nothing, so its result is undefined."""
    old = access(translator, operation, "update", pointer, mask, [value, None])
    if mask is None or mask.constant is True or not operation.results[0].is_used:
        return old
    return _undefined_where_masked(translator, old, mask, "a masked-off lane of an atomic's result")


@translates("tt.atomic_cas")
def _compare_and_swap(
    translator: Translator, operation: Operation, pointer: Pointer, expected: Value, value: Value
) -> Value:
    return access(translator, operation, "update", pointer, None, [value, expected])


@translates("tt.descriptor_load")
def _descriptor_load(translator: Translator, operation: Operation, descriptor: BlockPointer, *offsets: Value) -> Value:
    padding = _padding(translator, descriptor, descriptor.pads_with_nan)
    pointer = replace(descriptor, offsets=offsets)
    return access(translator, operation, "load", pointer, None, padding, checked_axes=range(len(offsets)))


@translates("tt.descriptor_store")
def _descriptor_store(
    translator: Translator, operation: Operation, descriptor: BlockPointer, value: Value, *offsets: Value
) -> None:
    pointer = replace(descriptor, offsets=offsets)
    access(translator, operation, "store", pointer, None, [value], checked_axes=range(len(offsets)))
