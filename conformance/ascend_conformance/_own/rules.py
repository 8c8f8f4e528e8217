"""How far each of torch's simple operations can carry its operands' errors, and what error it adds.

The tight radius rounds every step to fp32, and the loose one to the inputs' dtype. Sums are kept in fp32 under both.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ascend_conformance._judging.expected import FP32_ROUNDOFF, roundoff, sum_error, underflow


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_W = FP32_ROUNDOFF
_REARRANGING = _names(
    "cat stack clone index index_select gather flip roll repeat constant_pad_nd embedding slice_scatter "
    "select_scatter index_copy"
)
_MOVES = _REARRANGING | _names("tril triu amax amin max min sort topk")
_SUMS = _names("sum mean cumsum index_add scatter_add index_put scatter avg_pool2d")
_PRODUCTS = _names("mm bmm mv dot")
_CASTS = _names("_to_copy copy")
# Other steps, such as a maximum, are free to give a zero of either sign.
COPIES = _REARRANGING | _CASTS | _names("where masked_fill fill")
_UNROUNDED = _names(
    "neg abs relu clamp clamp_min clamp_max maximum minimum where masked_fill fill zero sign floor ceil round trunc "
    "nan_to_num"
)
_BASIC = _names("add sub rsub mul div reciprocal")
# Kernels make these from an exponential or a polynomial, whose error near 0 is absolute.
_ABSOLUTE_ERROR = _names("tanh sigmoid erf erfc sin cos log log2 log10 log1p expm1 softplus elu")
_FUNCTIONS = _ABSOLUTE_ERROR | _names("exp exp2 sqrt rsqrt pow atan leaky_relu")


class Operand(NamedTuple):
    value: Tensor  # fp64, unless it holds integers
    radii: Tensor | None  # None if it is exact
    dtype: torch.dtype

    def radius(self, level: int) -> Tensor:
        return torch.zeros(self.value.shape, dtype=torch.float64) if self.radii is None else self.radii[level]

    def moved(self, level: int, sign: int) -> Tensor:
        if self.radii is None:
            return self.value
        if self.dtype == torch.bool:
            return self.value.masked_fill(self.radii[level] > 0, sign > 0)
        return (self.value + sign * self.radii[level]).to(self.value.dtype)

    def largest(self, level: int) -> Tensor:
        return _size(self.value) + self.radius(level) if self.dtype.is_floating_point else self.value


@dataclass(frozen=True)
class Step:
    name: str
    call: Callable[[list[Tensor]], list[Tensor]]  # the operation, on other tensors
    operands: list[Operand]
    dtype: torch.dtype  # of its result
    input_dtype: torch.dtype

    def values(self) -> list[Tensor]:
        return [x.double() for x in self.call([operand.value for operand in self.operands])]

    def rounding(self, level: int, size: Tensor) -> Tensor:
        dtype = self.input_dtype if level else torch.float32
        return (roundoff(dtype) * size + underflow(dtype)) * self.dtype.is_floating_point


def _size(values: Tensor) -> Tensor:
    return values.double().abs().nan_to_num(posinf=0)


def _distance(moved: Tensor, value: Tensor) -> Tensor:
    return (moved.double() - value).abs().masked_fill(moved == value, 0).nan_to_num(torch.inf, torch.inf)


def _carried(step: Step, level: int, value: Tensor, operands: list[Operand]) -> Tensor:
    """The most that the result moves as the operands go to the corners of their ranges."""
    radius = torch.zeros_like(value)
    for signs in itertools.product(*([1] if operand.radii is None else [-1, 1] for operand in operands)):
        corner = [operand.moved(level, sign) for operand, sign in zip(operands, signs)]
        if step.name in ("sqrt", "pow") and (operands[0].value >= 0).all():
            corner[0] = corner[0].clamp(min=0)
        radius = radius.maximum(_distance(step.call(corner)[0], value))
    if step.name in ("sin", "cos"):
        return operands[0].radius(level).clamp(max=2)
    if step.name in ("div", "reciprocal") and (divisor := operands[-1]).radii is not None:
        return radius.masked_fill(divisor.radii[level] >= divisor.value.abs(), torch.inf)
    return radius


def _own_error(step: Step, level: int, value: Tensor, largest: Tensor) -> Tensor | float:
    if step.name in _CASTS:
        source = step.operands[-1]
        is_exact = source.radii is None and value.to(step.dtype).double().equal(value)
        is_wider = source.dtype == step.dtype or (source.dtype.is_floating_point and step.dtype.itemsize >= 4)
        if is_exact or is_wider or not step.dtype.is_floating_point:
            return 0.0
        return roundoff(step.dtype) * largest + underflow(step.dtype)
    if step.name in _UNROUNDED or not step.dtype.is_floating_point:
        return 0.0
    error = step.rounding(level, largest) + _W * largest
    if step.name in ("add", "sub", "rsub"):
        # Relative to the terms, so that they may be added in any order.
        return error + _W * sum(_size(operand.value) for operand in step.operands)
    if step.name in _BASIC:
        return error
    steepness = _size(largest.log()) if step.name == "pow" else 0
    return error + _W * ((8 + 4 * steepness) * largest + 8 * (step.name in _ABSOLUTE_ERROR))


def _elementwise(step: Step) -> list[Tensor]:
    operands, (value,) = list(step.operands), step.values()
    if step.name in _FUNCTIONS:
        # Its argument is first scaled, as for a power of 2, or reduced to one period.
        first = operands[0]
        radii = torch.stack([first.radius(level) + 4 * _W * _size(first.value) for level in (0, 1)])
        operands[0] = Operand(first.value.double(), radii, torch.float32)
    radii = torch.stack([_carried(step, level, value, operands) for level in (0, 1)])
    own = [radius + _own_error(step, level, value, _size(value) + radius) for level, radius in enumerate(radii)]
    return [torch.stack([value, *own])]


def _terms(step: Step, value: Tensor) -> int:
    """The most that are added into one element."""
    if step.name in ("mean", "avg_pool2d"):
        return step.operands[0].value.numel() // (max(value.numel(), 1) if step.name == "mean" else 1)
    ones = [torch.ones_like(o.value) if o.dtype.is_floating_point else o.value for o in step.operands]
    return int(_size(step.call(ones)[0]).max()) if value.numel() else 0


def _rising(step: Step) -> list[Tensor]:
    """Moves and sums, whose result cannot fall when an operand rises."""
    (value, *indices), radii = step.values(), []
    is_choice = [not operand.dtype.is_floating_point and operand.dtype != step.dtype for operand in step.operands]
    terms = _terms(step, value) if step.name in _SUMS and step.dtype.is_floating_point else None
    for level in (0, 1):
        ends = (
            [o.value if fixed else o.moved(level, sign) for o, fixed in zip(step.operands, is_choice)]
            for sign in (-1, 1)
        )
        radius = torch.maximum(*(_distance(step.call(end)[0], value) for end in ends))
        if terms is not None:
            sizes = step.call([operand.largest(level) for operand in step.operands])[0]
            radius += sum_error(terms) * _size(sizes) + step.rounding(level, _size(value) + radius)
        is_unsure = any(fixed and operand.radius(level).any() for operand, fixed in zip(step.operands, is_choice))
        radii.append(radius + (torch.inf if is_unsure else 0))
    # Which of several equal values is chosen is the implementation's own affair.
    return [torch.stack([value, *radii]), *(torch.stack([x, x + torch.inf, x + torch.inf]) for x in indices)]


def _product(step: Step) -> list[Tensor]:
    """An operand that was computed may be rounded to the inputs' dtype, as matrix units need."""
    (value,), radii, (left, right) = step.values(), [], (_size(operand.value) for operand in step.operands)
    for level in (0, 1):
        slack = [
            operand.radius(level) + (0 if operand.radii is None else step.rounding(1, operand.largest(level)))
            for operand in step.operands
        ]
        own = sum_error(left.shape[-1]) * (left + slack[0])
        radius = step.call([slack[0] + own, right + slack[1]])[0] + step.call([left, slack[1]])[0]
        radii.append(radius + step.rounding(level, _size(value) + radius))
    return [torch.stack([value, *radii])]


def rule_for(name: str, function: Any) -> Callable[[Step], list[Tensor]] | None:
    if name in _MOVES | _SUMS or name in ("all", "any"):
        return _rising
    if name in _PRODUCTS:
        return _product
    is_test = name.startswith(("logical_", "bitwise_", "is")) or name in _names("eq ne lt le gt ge")
    is_known = name in _CASTS | _UNROUNDED | _BASIC | _FUNCTIONS or (is_test and torch.Tag.pointwise in function.tags)
    return _elementwise if is_known else None
