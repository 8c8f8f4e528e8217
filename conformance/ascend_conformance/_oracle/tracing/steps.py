"""What each of torch's simple operations does to the samples of its operands."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ascend_conformance._oracle.rounding import FP32_ROUNDOFF, size_of, sum_error
from ascend_conformance._oracle.tracing.machines import Machines

# A bound is about twelve times the spread of the samples, so a worst-case error enters them at this share.
_SUM_ERROR_SHARE = 1 / 6
_FUNCTION_ERROR_SHARE = 1 / 4
# An operand of a threshold or a ranking is moved by this many times its spread, to find the ties that are near.
_TIE_REACH = 10
_LEAST_TIE_REACH = 4 * FP32_ROUNDOFF
_EXACT_TIE_REACH = 2.0**-44


class Kind(enum.Enum):
    COPY = "rearranges its operands' bits"
    CHOICE = "picks among its operands' values, and may change the sign of a zero"
    CAST = "converts to another dtype"
    ARITHMETIC = "is rounded once"
    FUNCTION = "is approximated"
    SUM = "adds many terms"
    PRODUCT = "multiplies matrices"
    THRESHOLD = "jumps where an operand passes a limit"
    RANKING = "gives the places of the largest or smallest values"


# Kernels make these from an exponential or a polynomial, whose error near 0 is absolute.
_ABSOLUTE_ERROR = "tanh sigmoid erf erfc sin cos log log2 log10 log1p expm1 softplus elu"
_NAMES = {
    Kind.COPY: "cat stack clone index index_select gather flip roll repeat constant_pad_nd embedding slice_scatter "
    "select_scatter index_copy index_put index_fill scatter masked_scatter masked_select where masked_fill fill",
    Kind.CHOICE: "tril triu amax amin neg abs relu clamp clamp_min clamp_max maximum minimum zero nan_to_num all any "
    "max min",
    Kind.CAST: "_to_copy copy",
    Kind.ARITHMETIC: "add sub rsub mul div reciprocal lerp addcmul addcdiv",
    Kind.FUNCTION: f"{_ABSOLUTE_ERROR} exp exp2 sqrt rsqrt pow atan leaky_relu",
    Kind.SUM: "sum mean cumsum index_add scatter_add avg_pool2d",
    Kind.PRODUCT: "mm bmm mv dot convolution",
    Kind.THRESHOLD: "eq ne lt le gt ge sign floor ceil round trunc isnan isinf isposinf isneginf",
    Kind.RANKING: "sort topk argmax argmin",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}


def kind_of(name: str, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Kind | None:
    """Classifies an operation of torch's dispatcher. None if its error is not known."""
    if name == "index_put" and (arguments[3:] == (True,) or options.get("accumulate")):
        return Kind.SUM
    if name == "scatter" and "reduce" in options:
        return None
    if name in ("max", "min") and function._overloadname == "dim":
        return Kind.RANKING
    if name == "div" and options.get("rounding_mode"):
        return Kind.THRESHOLD
    if name.startswith(("logical_", "bitwise_")):
        return Kind.CHOICE
    return _KINDS.get(name)


def _aligned(stacks: list[Tensor]) -> list[Tensor]:
    """Gives the stacks one number of axes, so that they broadcast as their tensors do."""
    rank = max(stack.ndim for stack in stacks)
    return [stack.view(len(stack), *[1] * (rank - stack.ndim), *stack.shape[1:]) for stack in stacks]


@dataclass(frozen=True)
class Step:
    """One operation, with its operands as stacks that have been rounded for it."""

    name: str
    kind: Kind
    call: Callable[[list[Tensor]], list[Tensor]]  # the operation, on other tensors
    operands: list[Tensor]
    are_approximate: list[bool]  # for each operand, whether another formula for it could give other bits
    is_elementwise: bool
    partial_sum_roundoff: float  # of the dtype in which a less careful kernel keeps the parts of a split product
    machines: Machines

    def results(self) -> list[Tensor]:
        """Gives a stack for each result."""
        if self.kind is Kind.THRESHOLD:
            return [self._threshold()]
        results = self._on_rows(self.operands)
        if self.kind is Kind.RANKING:
            # The places come last.
            results[-1] = self._on_rows([self._reordered(self.operands[0])])[-1]
        elif self.kind is Kind.FUNCTION and results[0].is_floating_point():
            results[0] = self.machines.with_error(results[0], self._function_error(results[0][0]))
        elif self.kind in (Kind.SUM, Kind.PRODUCT) and results[0].is_floating_point():
            results[0] = self.machines.with_error(results[0], self._sum_error(results[0][0]))
            if self.kind is Kind.PRODUCT and self.partial_sum_roundoff:
                results[0] = self.machines.with_error(results[0], self._partial_sum_error(), first_level=1)
        return results

    def _threshold(self) -> Tensor:
        """Gives the results on both sides of each near tie."""
        (result,) = self._on_rows([self._across_ties(each, number) for number, each in enumerate(self.operands)])
        if not self.is_elementwise or len(self.operands) != 2 or min(map(len, self.operands)) == 1:
            return result
        # A value does not tie with its own copy, as in `x >= x.amax()`: the two move together in every sample.
        first, second = _aligned(self.operands)
        is_own_copy = (first == second).all(0) & (first != first[0]).any(0)
        return torch.where(is_own_copy, result[0], result)

    def _on_rows(self, operands: list[Tensor]) -> list[Tensor]:
        if self.is_elementwise:
            return self.call(_aligned(operands))
        count = max(map(len, operands))
        rows = [self.call([each[row % len(each)] for each in operands]) for row in range(count)]
        return [torch.stack(results) for results in zip(*rows)]

    def _function_error(self, value: Tensor) -> Tensor:
        size = size_of(value)
        argument = self.operands[0][0]
        error = 8 * size
        if self.name in _ABSOLUTE_ERROR.split():
            error += 8
        # The argument is first scaled, as for a power of 2, or reduced to one period.
        if self.name in ("exp", "exp2"):
            error += 4 * size_of(argument) * size
        elif self.name in ("sin", "cos"):
            error += 4 * size_of(argument)
        elif self.name == "pow":
            error += 4 * size_of(size.log()) * size
        return error * (FP32_ROUNDOFF * _FUNCTION_ERROR_SHARE)

    def _sum_error(self, value: Tensor) -> Tensor:
        """Sums are kept in fp32, in any order, and matrix units truncate."""
        exact = [operand[0] for operand in self.operands]
        sizes = self.call([size_of(each) if each.is_floating_point() else each for each in exact])[0]
        if self.name == "convolution":
            terms = exact[1][0].numel()
        elif self.kind is Kind.PRODUCT:
            terms = exact[0].shape[-1]
        elif self.name in ("sum", "mean"):
            terms = exact[0].numel() // max(value.numel(), 1)
        elif self.name == "avg_pool2d":
            terms = exact[0].numel()
        else:
            counts = self.call([torch.ones_like(each) if each.is_floating_point() else each for each in exact])[0]
            terms = int(counts.abs().max()) if counts.numel() else 0
            # An element to which nothing is added stays as it is.
            sizes = sizes * (counts != 1)
        return size_of(sizes) * (sum_error(terms) * _SUM_ERROR_SHARE)

    def _partial_sum_error(self) -> Tensor:
        """Libraries may split a product along its inner axis, and round each part before they add them."""
        squares = self.call([size_of(operand[0]).square() for operand in self.operands])[0]
        return squares.sqrt_() * (self.partial_sum_roundoff / 2)

    def _reach(self, stack: Tensor, level: int) -> Tensor:
        deviations = (self.machines.level(self.machines.expanded(stack), level) - stack[0]).nan_to_num_(0, 0, 0)
        return _TIE_REACH * deviations.square_().mean(0).sqrt_()

    def _across_ties(self, stack: Tensor, number: int) -> Tensor:
        """Moves the samples to both ends of their range. A few samples alone would seldom cross a near limit."""
        is_approximate = self.are_approximate[number]
        if not stack.is_floating_point() or (len(stack) == 1 and not is_approximate):
            return stack
        # A quotient that happens to be exact is not so when it is made from a reciprocal.
        least = _LEAST_TIE_REACH * size_of(stack[0]) if is_approximate else 0
        signs = self.machines.noise(stack.shape[1:]).sign_()
        # Two samples move everything one way, for counts. A second operand goes against the first.
        signs[0] = -1 if number else 1
        signs[1] = -signs[0]
        moved = [stack[0] + signs * (self._reach(stack, level) + least) for level in range(self.machines.levels)]
        across = torch.cat([stack[:1], *moved])
        if is_approximate:
            return across
        # Whole numbers come from an earlier threshold, whose ties they show already.
        return torch.where((stack == stack.round()).all(0), stack, across)

    def _reordered(self, stack: Tensor) -> Tensor:
        """Moves the samples at random, so that values which are equal or nearly so change places in some."""
        stack = stack.double()
        noise = self.machines.noise(stack.shape[1:])
        least = (size_of(stack[0]) + 1) * _EXACT_TIE_REACH
        moved = [stack[0] + noise * (self._reach(stack, level) + least) for level in range(self.machines.levels)]
        return torch.cat([stack[:1], *moved])
