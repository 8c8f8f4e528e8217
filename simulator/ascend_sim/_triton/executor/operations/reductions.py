"""Reductions, scans, sorting and histograms."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ascend_sim import _core
from ascend_sim._session.findings import Unsupported
from ascend_sim._triton.executor import undefined
from ascend_sim._triton.executor.operations.elementwise import ROUND, fits_the_core, rounded
from ascend_sim._triton.executor.table import translates
from ascend_sim._triton.executor.translator import Translator
from ascend_sim._triton.executor.values import Array, Shape, Value, register_type
from ascend_sim._triton.ir.nodes import Operation, Region

# Takes the left operands and then the right ones, and gives a sequence of results.
Combine = Callable[..., Sequence[Any]]

_SELECTING = {
    "arith.maximumf": "maximum",
    "arith.minimumf": "minimum",
    "arith.maxnumf": "fmax",
    "arith.minnumf": "fmin",
    "arith.andi": "bitwise_and",
    "arith.ori": "bitwise_or",
    "arith.xori": "bitwise_xor",
}
# Not for i1. Half floats are summed in fp32 and rounded once, as in the code that Huawei's compiler makes.
_ARITHMETIC = {
    "arith.addf": "add",
    "arith.mulf": "multiply",
    "arith.addi": "add",
    "arith.muli": "multiply",
    "arith.maxsi": "maximum",
    "arith.minsi": "minimum",
}
_NOT_ELEMENTWISE = ("scf.", "cf.")
_NEEDS_A_PROGRAM = (
    "tt.load",
    "tt.store",
    "tt.atomic",
    "tt.get_",
    "tt.print",
    "tt.assert",
    "scf.while",
    "tt.int_to_ptr",
)


def _only_operation(translator: Translator, region: Region) -> str | None:
    """The name of the one operation that the region applies to its two arguments, if that is all it does."""
    block = region.blocks[0]
    if len(block.operations) != 2 or len(block.arguments) != 2:
        return None
    only, terminator = block.operations
    if set(only.operands) != set(block.arguments) or terminator.operands != only.results:
        return None
    if only.name == "tt.call":
        return _only_operation(translator, translator.kernel.module.functions[only.attributes["callee"]])
    return only.name


def _ufunc(translator: Translator, operation: Operation) -> str | None:
    """Returns the name of the numpy ufunc that does the same as the combining region, if there is one."""
    name = _only_operation(translator, operation.regions[0]) or ""
    inexact = operation.type.bits == 1 or (operation.type.is_narrow_float and name == "arith.mulf")
    ufunc = _SELECTING.get(name)
    if ufunc is None and not inexact:
        ufunc = _ARITHMETIC.get(name)
    if ufunc:
        translator.coverage_block.lines |= translator.kernel.lines_in(operation.regions[0])
    return ufunc


def _combiner(translator: Translator, operation: Operation) -> Combine:
    """Translates the combining region, for whole arrays at once unless it branches."""
    region = operation.regions[0]
    names = [inner.name for inner in translator.kernel.module.reachable(region)]
    if lacking := [name for name in names if name.startswith(_NEEDS_A_PROGRAM)]:
        raise Unsupported(f"the simulator lacks {lacking[0]} in a combining function")
    on_arrays = not any(name.startswith(_NOT_ELEMENTWISE) for name in names)
    inner = Translator(translator.kernel, translator.provenance, translator.atomics, tracks_overflow=False)
    inner.location = translator.location
    inner.has_launch = False
    types = [argument.type for argument in region.blocks[0].arguments]
    parameters = [Value(inner.fresh_name(), type, (1,) if on_arrays else None, inner.launch_scope) for type in types]
    results = [value for value in inner.run(region.blocks[0], parameters) if isinstance(value, Value)]
    combine = inner.finish_function([value.name for value in parameters], [inner.array(value) for value in results])
    translator.coverage_block.lines |= translator.kernel.lines_in(region)
    dtypes = [register_type(value.type) for value in results]
    if on_arrays:
        return lambda *arrays: [np.broadcast_to(result, arrays[0].shape) for result in combine(*arrays)]

    def lane_by_lane(*arrays: Array) -> list[Array]:
        columns = [array.ravel().tolist() if type.is_integer else array.ravel() for array, type in zip(arrays, types)]
        combined = zip(*(combine(*lane) for lane in zip(*columns)))
        return [np.array(result, dtype).reshape(arrays[0].shape) for result, dtype in zip(combined, dtypes)]

    return lane_by_lane


def _reduce_pairwise(combine: Combine, axis: int, *blocks: Array) -> list[Array]:
    """Combines neighbours, so a function that is associative but not commutative sees its operands in order."""
    rows = [np.moveaxis(block, axis, 0) for block in blocks]
    while len(rows[0]) > 1:
        count = len(rows[0])
        paired = combine(*(row[0 : count - 1 : 2] for row in rows), *(row[1::2] for row in rows))
        if count % 2:
            rows = [np.concatenate([pairs, row[-1:]]) for pairs, row in zip(paired, rows)]
        else:
            rows = list(paired)
    return [row[0] for row in rows]


def _scan_by_doubling(combine: Combine, axis: int, *blocks: Array) -> list[Array]:
    """Scans along an axis, in steps that each combine lanes twice as far apart."""
    rows = [np.moveaxis(block, axis, 0) for block in blocks]
    distance = 1
    while distance < len(rows[0]):
        combined = combine(*(row[:-distance] for row in rows), *(row[distance:] for row in rows))
        rows = [np.concatenate([row[:distance], rest]) for row, rest in zip(rows, combined)]
        distance *= 2
    return [np.moveaxis(row, 0, axis) for row in rows]


def _spread(shape: Shape, along: Callable[[Array], Any]) -> undefined.Rule:
    return lambda labels, values: along(_core.expand(undefined.any_operand(labels, values), shape))


def _results(
    translator: Translator, operation: Operation, code: str, blocks: Sequence[Value], rule: undefined.Rule
) -> list[Value]:
    """Unpacks the sequence of arrays that `code` gives."""
    together = translator.compute(code, blocks, operation.type, operation.type.shape, rule=rule)
    results = []
    for index, result in enumerate(operation.results):
        item = f"{together.name}[{index}]"
        if result.type.is_integer and not result.type.shape:
            item += ".item()"
        results.append(translator.compute(item, [together], result.type, result.type.shape or None))
    return results


def _whole_numbers(translator: Translator, values: Sequence[object]) -> list[Value]:
    blocks = [translator.whole(value) for value in values if isinstance(value, Value)]
    if len(blocks) < len(values):
        raise Unsupported("the simulator cannot reduce or scan pointers")
    return blocks


@translates("tt.reduce")
def _reduce(translator: Translator, operation: Operation, *values: Value) -> Value | list[Value]:
    """Translates a reduction, with one numpy ufunc if possible."""
    axis = int(operation.attributes["axis"])
    type = operation.type
    blocks = _whole_numbers(translator, values)
    rule = _spread(values[0].type.shape, lambda labels: labels.max(axis))
    names = ",".join(block.name for block in blocks)
    if ufunc := _ufunc(translator, operation):
        dtype = register_type(type)
        native = _core.REDUCTIONS.get((ufunc, dtype))
        if native and fits_the_core(translator, values[0].type):
            code = f"{translator.bind(native)}({names},{axis})"
        else:
            code = f"{translator.bind(getattr(np, ufunc).reduce)}({names},{axis},{translator.bind(dtype)})"
        if type.is_integer and not type.shape:
            code += ".item()"
        return translator.compute(rounded(translator, code, type), blocks, type, type.shape or None, rule=rule)
    reduce = functools.partial(_reduce_pairwise, _combiner(translator, operation), axis)
    return _results(translator, operation, f"{translator.bind(reduce)}({names})", blocks, rule)


@translates("tt.scan")
def _scan(translator: Translator, operation: Operation, *values: Value) -> list[Value]:
    """Translates a scan, with one numpy ufunc if possible."""
    axis = operation.attributes["axis"]
    blocks = _whole_numbers(translator, values)
    order = (*[slice(None)] * axis, slice(None, None, -1 if operation.attributes["reverse"] else 1))
    ufunc = _ufunc(translator, operation)
    combine = None if ufunc else _combiner(translator, operation)

    def scan(*arrays: Array) -> list[Array]:
        if combine is None:
            totals = getattr(np, ufunc or "").accumulate(arrays[0][order], axis, arrays[0].dtype)
            return [ROUND.get(operation.type.element, np.asarray)(totals)[order]]
        return [result[order] for result in _scan_by_doubling(combine, axis, *(array[order] for array in arrays))]

    rule = _spread(operation.type.shape, lambda labels: np.maximum.accumulate(labels[order], axis)[order])
    code = f"{translator.bind(scan)}({','.join(block.name for block in blocks)})"
    return _results(translator, operation, code, blocks, rule)


@translates("tt.sort")
def _sort(translator: Translator, operation: Operation, value: Value) -> Value:
    """Sorts along an axis. One undefined lane spoils its whole row."""
    axis = int(operation.attributes["dim"])
    shape = operation.type.shape
    block = translator.whole(value)
    code = f"np.sort({block.name},{axis})"
    if operation.attributes["descending"]:
        code = f"np.flip({code},{axis})"
    rule = _spread(shape, lambda labels: labels.max(axis, keepdims=True))
    return translator.compute(code, [block], operation.type, shape, rule=rule)


@translates("tt.histogram")
def _histogram(translator: Translator, operation: Operation, *values: Value) -> Value:
    """Counts the numbers that fall in each bin, and ignores the others."""
    bins = operation.type.size
    blocks = _whole_numbers(translator, values)

    def count(numbers: Array, mask: Any = True) -> Array:
        wide = numbers.astype(np.int64)
        counted = wide[mask & (wide >= 0) & (wide < bins)]
        return np.bincount(counted, minlength=bins).astype(register_type(operation.type))

    def rule(labels: Sequence[Array], values: Sequence[Any]) -> Any:
        if len(labels) == 1:
            return labels[0].max()
        number_labels, mask_labels = labels
        _, mask = values
        return np.maximum(np.where(mask, number_labels, undefined.DEFINED), mask_labels).max()

    code = f"{translator.bind(count)}({','.join(block.name for block in blocks)})"
    return translator.compute(code, blocks, operation.type, (bins,), rule=rule)
