"""Matrix products. They sum in fp32, or exactly for integers, as Ascend's cube unit does."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ascend_sim import _core
from ascend_sim._session.findings import Unsupported
from ascend_sim._triton.executor.operations.elementwise import rounded
from ascend_sim._triton.executor.table import translates
from ascend_sim._triton.executor.translator import Translator
from ascend_sim._triton.executor.undefined import DEFINED, Rule
from ascend_sim._triton.executor.values import Array, Value
from ascend_sim._triton.ir.attributes import ASCEND_HF32
from ascend_sim._triton.ir.nodes import Operation


def _to_hf32(values: Array) -> Array:
    """Keeps ten bits of the fraction, with ties away from zero."""
    return np.where(np.isfinite(values), ((values.view(np.int32) + 0x1000) & ~0x1FFF).view(np.float32), values)


def _integer_product(left: Array, right: Array) -> Array:
    return np.asarray(np.matmul(left.astype(np.float64), right.astype(np.float64)), np.int64).astype(np.int32)


def _rows_and_columns(left: Value, right: Value, right_is_finite: bool) -> Rule:
    """Returns the rule that an undefined lane spoils its whole row or column of a product.

    A finite row of the right matrix spoils nothing if it meets only defined zeros, as the unused rows of a cache do.
    """

    def rule(labels: Sequence[Array], values: Sequence[Any]) -> Any:
        left_labels = _core.expand(labels[0], left.type.shape)
        right_labels = _core.expand(labels[1], right.type.shape)
        if right_is_finite:
            counts = ((left_labels != 0) | (values[0] != 0)).any(-2)
            right_labels = np.where(counts[..., None], right_labels, DEFINED)
        rows = left_labels.max(-1, keepdims=True)
        columns = right_labels.max(-2, keepdims=True)
        return np.maximum(np.maximum(rows, columns), labels[2])

    return rule


def _product(
    translator: Translator, operation: Operation, left: Value, right: Value, sum: Value, template: str
) -> Value:
    """Applies `template` to two matrices and adds the accumulator."""
    left = translator.whole(left)
    right = translator.whole(right)
    code = template.format(left.name, right.name)
    if sum.constant != 0:
        code += f"+{translator.array(sum)}"
    code = rounded(translator, code, operation.type)
    rule = _rows_and_columns(left, right, translator.provenance.is_always_finite(operation.operands[1]))
    return translator.compute(code, [left, right, sum], operation.type, operation.type.shape, rule=rule)


@translates("tt.dot")
def _dot(translator: Translator, operation: Operation, left: Value, right: Value, accumulator: Value) -> Value:
    """Multiplies matrices, in the precision that Ascend uses for their type."""
    template = "{0}.dot({1})" if len(operation.type.shape) == 2 else "np.matmul({0},{1})"
    if operation.type.is_integer:
        template = f"{translator.bind(_integer_product)}({{0}},{{1}})"
    elif translator.kernel.is_ascend and operation.attributes.get("inputPrecision") == ASCEND_HF32:
        narrow = translator.bind(_to_hf32)
        template = f"np.matmul({narrow}({{0}}),{narrow}({{1}}))"
    return _product(translator, operation, left, right, accumulator, template)


def _scaled(values: Array, exponents: Array, axis: int) -> Array:
    """Multiplies each run of lanes along the summed axis by its own power of two."""
    exponents = exponents if axis == -1 else np.swapaxes(exponents, -1, -2)
    powers = np.repeat(exponents.astype(np.int32), values.shape[axis] // exponents.shape[axis], axis)
    return np.asarray(np.ldexp(values, powers))


@translates("tt.dot_scaled")
def _dot_scaled(
    translator: Translator, operation: Operation, left: Value, right: Value, sum: Value, *scales: Value
) -> Value:
    """Multiplies matrices after scaling them."""
    if not translator.kernel.is_ascend or not (left.type.is_half and right.type.is_half and scales):
        raise Unsupported("the simulator has tt.dot_scaled only as Ascend has it, on fp16 and bf16")
    operands = []
    for value, scale, axis in zip((left, right), (*scales, None), (-1, -2)):
        if scale is not None:
            value = translator.whole(value)
            scale = translator.whole(scale)
            code = rounded(translator, f"{translator.bind(_scaled)}({value.name},{scale.name},{axis})", value.type)
            value = translator.compute(
                code,
                [value, scale],
                value.type,
                value.extent,
                rule=lambda labels, _: np.maximum(labels[0], labels[1].max()),
            )
        operands.append(value)
    return _product(translator, operation, operands[0], operands[1], sum, "np.matmul({0},{1})")
