"""Runs one simple operation on the real tensors, and again on their samples."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

from ascend_conformance._errors import CannotJudge
from ascend_conformance._oracle.judge import as_results
from ascend_conformance._oracle.rounding import roundoff
from ascend_conformance._oracle.tracing.machines import Machines, coarser
from ascend_conformance._oracle.tracing.steps import Kind, Step
from ascend_conformance._oracle.tracing.traces import History, Traces, is_half

DEPENDS_ON_A_TIE = "the reference is not finite, or depends on a tie or a rounding"
_EXACT_KINDS = (Kind.COPY, Kind.CHOICE, Kind.CAST, Kind.RANKING)
_NOT_BROADCASTING = ("masked_fill", "fill", "copy", "_to_copy", "clone")


def no_bound(step: object) -> CannotJudge:
    return CannotJudge(
        "inconclusive",
        f"no error bound is known for {step}. Write the reference with basic torch operations, or give it a `bound`",
    )


@dataclass(frozen=True)
class Operation:
    """A call that reached torch's dispatcher."""

    name: str  # without the underscore of a change in place
    kind: Kind
    function: Any
    functional: Any  # the same, but giving a new tensor
    arguments: tuple[Any, ...]
    options: dict[str, Any]


@dataclass(frozen=True)
class Sampler:
    """Decides where the samples are rounded. A value is rounded when a step uses it.

    The tight samples round it to its own dtype, or at best to fp32. The loose ones round it to `input_dtype` if the
    step depends on a half-precision input. With `is_fp32_inside`, only the loose samples round to `input_dtype`, and
    only the operands of matrix products.
    """

    machines: Machines
    traces: Traces
    input_dtype: torch.dtype
    is_fp32_inside: bool

    def run(self, operation: Operation) -> Any:
        """Gives the real result, and records its samples."""
        function, arguments, options = operation.function, operation.arguments, operation.options
        if function is operation.functional:
            result = function(*arguments, **options)
            outputs = as_results(result)
            stacks, history = self._sample(operation, outputs[0].dtype)
            for number, output in enumerate(outputs):
                stack = self._with_real_choices(stacks[number], output) if stacks else None
                are_places = operation.kind is Kind.RANKING and output is outputs[-1]
                self.traces.record_new(output, stack, replace(history, is_from_places=True) if are_places else history)
            return result
        # The samples come first, since the real step overwrites one of their operands.
        target = arguments[0]
        stacks, history = self._sample(operation, target.dtype)
        if stacks:
            self.traces.start_stack(target)
        function(*arguments, **options)
        self.traces.record_change(target, self._with_real_choices(stacks[0], target) if stacks else None, history)
        return target

    def _sample(self, operation: Operation, dtype: torch.dtype) -> tuple[list[Tensor], History]:
        """Gives a stack for each result, or none if the real results are exact, and their history."""
        if operation.kind is Kind.ARITHMETIC and dtype.is_floating_point:
            operation = _with_constant_as_operand(operation)
        leaves, structure = tree_flatten((operation.arguments, operation.options))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        kind = operation.kind
        if kind is Kind.CAST and tensors[-1].is_floating_point() and not dtype.is_floating_point:
            kind = Kind.THRESHOLD
        if kind is Kind.RANKING and operation.options.get("stable") and self.traces.is_exact(tensors[0]):
            # A stable sort of exact values has one right answer.
            kind = Kind.CHOICE
        is_narrowed = kind is Kind.CAST and dtype.is_floating_point and not _holds(dtype, tensors[-1])
        is_rounded = is_narrowed or (kind not in _EXACT_KINDS and dtype.is_floating_point)
        histories = [self.traces.history_of(tensor) for tensor in tensors]
        history = _history_after(operation.name, kind, is_rounded, histories)
        if not is_rounded and kind not in (Kind.THRESHOLD, Kind.RANKING) and all(map(self.traces.is_exact, tensors)):
            return [], history

        def call(values: list[Tensor]) -> list[Tensor]:
            given = iter(values)
            wide = [next(given) if isinstance(leaf, Tensor) else _wide_dtype(leaf) for leaf in leaves]
            arguments, options = tree_unflatten(wide, structure)
            return as_results(operation.functional(*arguments, **options))

        may_split_sums = history.is_from_half and self.machines.levels > 1
        step = Step(
            name=operation.name,
            kind=kind,
            call=call,
            operands=[self._operand(tensor, kind, history, dtype) for tensor in tensors],
            are_approximate=[each.is_approximate for each in histories],
            is_elementwise=torch.Tag.pointwise in operation.functional.tags and operation.name not in _NOT_BROADCASTING,
            partial_sum_roundoff=roundoff(self.input_dtype) if may_split_sums else 0.0,
            machines=self.machines,
        )
        return _results_of(step, operation), history

    def _operand(self, tensor: Tensor, kind: Kind, step_history: History, result_dtype: torch.dtype) -> Tensor:
        """Gives the stack of an operand, rounded for the step that uses it."""
        stack = self.traces.stack_of(tensor)
        if not tensor.is_floating_point():
            # torch would take these to fp32, not fp64.
            is_promoted = kind in (Kind.ARITHMETIC, Kind.FUNCTION) and result_dtype.is_floating_point
            return stack.double() if is_promoted else stack
        leaves_half = kind is Kind.CAST and tensor.dtype != result_dtype and is_half(tensor.dtype)
        if kind in (Kind.COPY, Kind.CHOICE, Kind.CAST) and not leaves_half:
            return stack
        own = coarser(tensor.dtype, torch.float32)
        half = coarser(own, self.input_dtype) if step_history.is_from_half else own
        tight = loose = own
        if kind is Kind.PRODUCT or not (self.is_fp32_inside or kind is Kind.CAST):
            loose = half
        # Matrix units take half floats, so even a careful kernel rounds what it has computed for them.
        if kind is Kind.PRODUCT and not self.is_fp32_inside and self.traces.history_of(tensor).is_computed:
            tight = half
        return self.machines.rounded(stack, (tight, loose))

    def _with_real_choices(self, stack: Tensor, output: Tensor) -> Tensor | None:
        """Makes real integers one of the samples, as where torch rounds a limit to the dtype before it compares."""
        if output.is_floating_point():
            return stack
        if (stack == output).all():
            return None
        stack = self.machines.expanded(stack).clone()
        for level in range(self.machines.levels):
            last = self.machines.level(stack, level)[-1]
            last.copy_(torch.where(output != stack[0], output, last))
        return stack


def _history_after(name: str, kind: Kind, is_rounded: bool, operands: Sequence[History]) -> History:
    own = History(
        is_computed=is_rounded,
        is_approximate=kind not in _EXACT_KINDS and name not in ("add", "sub", "rsub"),
        is_rearranged_only=kind in (Kind.COPY, Kind.CAST),
    )
    history = functools.reduce(operator.or_, operands, own)
    return replace(history, is_approximate=False) if kind is Kind.THRESHOLD else history


def _results_of(step: Step, operation: Operation) -> list[Tensor]:
    try:
        return step.results()
    except NotImplementedError:
        # torch lacks something that the samples need. The reference did not decline.
        raise no_bound(operation.function) from None
    except (IndexError, RuntimeError):
        # Samples that chose differently gave another shape, or an index out of range.
        if any(len(operand) > 1 and not operand.is_floating_point() for operand in step.operands):
            raise CannotJudge("declined", DEPENDS_ON_A_TIE) from None
        raise


def _holds(dtype: torch.dtype, tensor: Tensor) -> bool:
    """Says whether a cast of the tensor to this floating-point dtype loses nothing."""
    if tensor.dtype == dtype or (tensor.is_floating_point() and dtype.itemsize > tensor.itemsize > 1):
        return True
    return tensor.to(dtype).double().equal(tensor.double())


def _with_constant_as_operand(operation: Operation) -> Operation:
    """Turns a constant factor or term into a tensor, since a kernel rounds that too."""
    arguments = operation.arguments
    if operation.name not in ("mul", "div", "add", "sub") or len(arguments) != 2 or not isinstance(arguments[1], float):
        return operation
    constant = torch.tensor(arguments[1], dtype=torch.float64)
    functional = getattr(torch.ops.aten, operation.name).Tensor
    options = {name: value for name, value in operation.options.items() if name != "rounding_mode"}
    return replace(operation, functional=functional, arguments=(arguments[0], constant), options=options)


def _wide_dtype(argument: object) -> object:
    return torch.float64 if isinstance(argument, torch.dtype) and argument.is_floating_point else argument
