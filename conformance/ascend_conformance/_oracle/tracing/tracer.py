"""Follows a torch function through the dispatcher, and keeps a stack of samples beside each tensor."""

import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_unflatten

from ascend_conformance._errors import CannotJudge
from ascend_conformance._oracle.judge import as_results
from ascend_conformance._oracle.tracing.complex_steps import COMPLEX_STEPS
from ascend_conformance._oracle.tracing.fused_steps import FUSED_STEPS
from ascend_conformance._oracle.tracing.machines import Machines, coarser
from ascend_conformance._oracle.tracing.steps import Kind, Step, kind_of

_torch_decompositions = functools.cache(core_aten_decompositions)
_NEW = ("empty_like", "zeros_like", "ones_like", "full_like", "new_empty", "new_zeros", "new_ones", "new_full")
_RANGES = ("arange", "linspace")
_EXACT_KINDS = (Kind.COPY, Kind.CHOICE, Kind.CAST, Kind.RANKING)
_NOT_BROADCASTING = ("masked_fill", "fill", "copy", "_to_copy", "clone")
DEPENDS_ON_A_TIE = "the reference is not finite, or depends on a tie or a rounding"


def _no_bound(step: object) -> CannotJudge:
    return CannotJudge(
        "inconclusive",
        f"no error bound is known for {step}. Write the reference with basic torch operations, or give it a `bound`",
    )


def _is_complex(leaf: object) -> bool:
    return isinstance(leaf, complex) or getattr(getattr(leaf, "dtype", leaf), "is_complex", False)


def _is_half(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point and dtype.itemsize < 4


def _widened(tensor: Tensor) -> Tensor:
    return tensor.double() if tensor.is_floating_point() else tensor


class ForbidNumpy(TorchFunctionMode):
    """Refuses to let floats leave torch. What is computed outside would come back as if it were exact."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.numpy, Tensor.tolist, Tensor.__array__) and args[0].is_floating_point():
            raise _no_bound(f"steps after .{func.__name__}()")
        return func(*args, **(kwargs or {}))


@dataclass
class Trace:
    """What is known of one storage. Views and changes in place then need no rules of their own."""

    stack: Tensor | None = None  # None while the storage itself holds the exact values
    is_computed: bool = False  # some arithmetic went into it
    is_approximate: bool = False  # since the last threshold, more went into it than additions
    is_copy: bool = True  # it holds nothing but the bits of inputs and constants
    is_from_half: bool = False  # it depends on a tensor in half precision


class ErrorTracer(TorchDispatchMode):
    """Runs each step on the real tensors, and again on their samples.

    A value is rounded when a step uses it. The tight samples round it to its own dtype, or at best to fp32. The loose
    ones round it to `input_dtype` if the step depends on a half-precision input. With `is_fp32_inside`, only the loose
    samples round to `input_dtype`, and only the operands of matrix products.
    """

    def __init__(self, machines: Machines, input_dtype: torch.dtype, is_fp32_inside: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._machines = machines
        self._input_dtype = input_dtype
        self._is_fp32_inside = is_fp32_inside
        self._traces: weakref.WeakKeyDictionary[torch.UntypedStorage, Trace] = weakref.WeakKeyDictionary()

    def trace_of(self, tensor: Tensor) -> Trace:
        return self._traces.get(tensor.untyped_storage()) or Trace(is_from_half=_is_half(tensor.dtype))

    def stack_of(self, tensor: Tensor) -> Tensor:
        """Gives the exact value of a tensor and, if a rounding has reached it, its samples."""
        whole = self.trace_of(tensor).stack
        if whole is None:
            return _widened(tensor)[None]
        strides = (whole.stride(0), *tensor.stride())
        return whole.as_strided((len(whole), *tensor.shape), strides, whole.storage_offset() + tensor.storage_offset())

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.overloadpacket.__name__
        # Some of these, such as `to` and `reshape`, only may give a view.
        if torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), "CompositeImplicitAutograd"):
            return self._in_steps(func.decompose, func, args, kwargs)
        leaves = tree_flatten((args, kwargs))[0]
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        is_view = (func.is_view and func._overloadname != "dtype") or name.startswith(("_unsafe_view", "unsafe_split"))
        if name in ("complex", "polar") or (any(map(_is_complex, leaves)) and (not is_view or name == "_conj")):
            if name not in COMPLEX_STEPS:
                raise _no_bound(f"{func} on complex numbers")
            return self._in_steps(COMPLEX_STEPS[name], func, args, kwargs)
        if name in _RANGES and not tensors:
            return self._range(func, args, kwargs)
        if torch.Tag.nondeterministic_seeded in func.tags and "attention" not in name:
            raise _no_bound(func)
        is_constant = name != "logspace" and (name in _NEW or not tensors)
        if is_view or is_constant or torch.Tag.inplace_view in func.tags:
            return func(*args, **kwargs)
        return self._operation(func, name.removesuffix("_"), args, kwargs, tensors)

    def _operation(self, func: Any, name: str, args: Any, kwargs: dict[str, Any], tensors: list[Tensor]) -> Any:
        functional = func
        if func._schema.is_mutable:
            functional = getattr(getattr(torch.ops.aten, name, None), func._overloadname, None)
        kind = kind_of(name, func, args, kwargs) if functional and "out" not in kwargs else None
        if kind is not None:
            return self._step(func, functional, name, kind, args, kwargs)
        if name in FUSED_STEPS:
            result = self._in_steps(FUSED_STEPS[name], func, args, kwargs)
            return result if functional is func else self._in_steps(Tensor.copy_, func, (args[0], result), {})
        is_exact = all(self.trace_of(tensor).stack is None for tensor in tensors)
        is_on_integers = not any(tensor.is_floating_point() for tensor in tensors)
        if is_exact and (is_on_integers or name in ("_local_scalar_dense", "nonzero")):
            result = func(*args, **kwargs)
            if not any(isinstance(each, Tensor) and each.is_floating_point() for each in as_results(result)):
                return result
        if is_on_integers and not is_exact:
            raise CannotJudge("declined", DEPENDS_ON_A_TIE)
        return self._in_steps(_torch_decompositions().get(func) or func.decompose, func, args, kwargs)

    def _in_steps(self, steps: Callable[..., Any], func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        with self:
            result = steps(*args, **kwargs)
        if result is NotImplemented:
            raise _no_bound(func)
        return result

    def _range(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Tensor:
        result: Tensor = func(*args, **kwargs)
        if result.is_floating_point():
            values = func(*args, **kwargs | {"dtype": torch.float64})
            if not (values.equal(result.double()) and values.equal(values.round())):
                amplitude = torch.finfo(result.dtype).eps / 2 * values.abs().max()
                stack = self._machines.with_error(values[None], amplitude)
                self._record(result, stack, Trace(is_computed=True, is_approximate=True, is_copy=False), is_new=True)
        return result

    def _precisions(self, kind: Kind, dtype: torch.dtype, trace: Trace, step: Trace) -> tuple[torch.dtype, torch.dtype]:
        """Gives the dtypes to which the tight and the loose samples of an operand are rounded."""
        own = coarser(dtype, torch.float32)
        half = coarser(own, self._input_dtype) if step.is_from_half else own
        if kind is Kind.CAST:
            return own, own
        if self._is_fp32_inside:
            return own, half if kind is Kind.PRODUCT else own
        # Matrix units take half floats, so even a careful kernel rounds what it has computed for them.
        return half if kind is Kind.PRODUCT and trace.is_computed else own, half

    def _operand(self, tensor: Tensor, kind: Kind, step: Trace, result_dtype: torch.dtype) -> Tensor:
        stack, trace = self.stack_of(tensor), self.trace_of(tensor)
        if not tensor.is_floating_point():
            # torch would take these to fp32, not fp64.
            is_promoted = kind in (Kind.ARITHMETIC, Kind.FUNCTION) and result_dtype.is_floating_point
            return stack.double() if is_promoted else stack
        is_widened = kind is Kind.CAST and tensor.dtype != result_dtype and _is_half(tensor.dtype)
        if kind in (Kind.COPY, Kind.CHOICE) or (kind is Kind.CAST and not is_widened):
            return stack
        return self._machines.rounded(stack, self._precisions(kind, tensor.dtype, trace, step))

    def _step(self, func: Any, functional: Any, name: str, kind: Kind, args: Any, kwargs: dict[str, Any]) -> Any:
        is_in_place = functional is not func
        result = args[0] if is_in_place else func(*args, **kwargs)
        outputs = as_results(result)
        dtype = outputs[0].dtype
        if kind is Kind.ARITHMETIC and dtype.is_floating_point:
            functional, args_as_tensors = _with_scalar_as_tensor(functional, name, args)
        else:
            args_as_tensors = args
        leaves, structure = tree_flatten((args_as_tensors, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        if kind is Kind.CAST and tensors[-1].is_floating_point() and not dtype.is_floating_point:
            kind = Kind.THRESHOLD
        traces = [self.trace_of(tensor) for tensor in tensors]
        is_narrowed = kind is Kind.CAST and dtype.is_floating_point and not _holds(dtype, tensors[-1])
        is_rounded = is_narrowed or (kind not in _EXACT_KINDS and dtype.is_floating_point)
        are_approximate = [trace.is_approximate for trace in traces]
        is_approximated = kind not in _EXACT_KINDS and name not in ("add", "sub", "rsub")
        step = Trace(
            is_approximate=kind is not Kind.THRESHOLD and (is_approximated or any(are_approximate)),
            is_computed=is_rounded or any(trace.is_computed for trace in traces),
            is_copy=kind in (Kind.COPY, Kind.CAST) and all(trace.is_copy for trace in traces),
            is_from_half=any(trace.is_from_half for trace in traces),
        )

        def call(values: list[Tensor]) -> list[Tensor]:
            given = iter(values)
            wide = [next(given) if isinstance(leaf, Tensor) else _wide_dtype(leaf) for leaf in leaves]
            arguments, options = tree_unflatten(wide, structure)
            return as_results(functional(*arguments, **options))

        stacks: list[Tensor | None] = [None] * len(outputs)
        may_differ = kind in (Kind.THRESHOLD, Kind.RANKING) or any(trace.stack is not None for trace in traces)
        if is_rounded or may_differ:
            operands = [self._operand(tensor, kind, step, dtype) for tensor in tensors]
            is_elementwise = torch.Tag.pointwise in functional.tags and name not in _NOT_BROADCASTING
            stacks = [
                *_results_of(Step(name, kind, call, operands, are_approximate, is_elementwise, self._machines), func)
            ]
        if is_in_place:
            self._start_stack(result, is_needed=stacks[0] is not None)
            func(*args, **kwargs)
        for output, stack in zip(outputs, stacks):
            self._record(output, self._with_real_choices(stack, output, kind), step, is_new=not is_in_place)
        return result

    def _with_real_choices(self, stack: Tensor | None, output: Tensor, kind: Kind) -> Tensor | None:
        """Makes the real result one of the samples, as where torch rounds a limit to the dtype before comparing."""
        if stack is None or output.is_floating_point():
            return stack
        if (stack == output).all():
            return None
        stack = self._machines.expanded(stack).clone()
        for level in range(self._machines.levels if kind in (Kind.THRESHOLD, Kind.RANKING) else 0):
            last = self._machines.level(stack, level)[-1]
            last.copy_(torch.where(output != stack[0], output, last))
        return stack

    def _start_stack(self, tensor: Tensor, is_needed: bool) -> None:
        """Copies an exact storage into a stack, before a part of it is changed in place."""
        storage = tensor.untyped_storage()
        trace = self._traces.setdefault(storage, self.trace_of(tensor))
        if is_needed and trace.stack is None:
            trace.stack = _widened(torch.empty(0, dtype=tensor.dtype).set_(storage))[None].clone()

    def _record(self, output: Tensor, stack: Tensor | None, step: Trace, is_new: bool) -> None:
        storage = output.untyped_storage()
        if is_new:
            self._traces[storage] = Trace()
        trace = self._traces[storage]
        trace.is_computed |= step.is_computed
        trace.is_approximate |= step.is_approximate
        trace.is_copy &= step.is_copy
        trace.is_from_half |= step.is_from_half
        if is_new and stack is not None and output.is_contiguous() and stack.is_contiguous():
            trace.stack = stack.view(len(stack), output.numel())
            return
        self._start_stack(output, is_needed=stack is not None)
        if trace.stack is None:
            return
        if stack is not None and len(stack) > len(trace.stack):
            trace.stack = self._machines.expanded(trace.stack).clone()
        self.stack_of(output).copy_(_widened(output) if stack is None else stack)


def _results_of(step: Step, func: Any) -> list[Tensor]:
    try:
        return step.results()
    except NotImplementedError:
        # torch lacks something that the samples need. The reference did not decline.
        raise _no_bound(func) from None
    except (IndexError, RuntimeError):
        # The real step worked. So samples that chose differently gave another shape, or an index out of range.
        if any(len(operand) > 1 and not operand.is_floating_point() for operand in step.operands):
            raise CannotJudge("declined", DEPENDS_ON_A_TIE) from None
        raise


def _holds(dtype: torch.dtype, tensor: Tensor) -> bool:
    """Says whether a cast of the tensor to this floating-point dtype loses nothing."""
    if tensor.dtype == dtype or (tensor.is_floating_point() and dtype.itemsize > tensor.itemsize > 1):
        return True
    return tensor.to(dtype).double().equal(tensor.double())


def _with_scalar_as_tensor(functional: Any, name: str, args: Any) -> tuple[Any, Any]:
    """Turns a constant factor into an operand, since a kernel rounds that too."""
    if name in ("mul", "div", "add", "sub") and isinstance(args[1], float):
        constant = torch.tensor(args[1], dtype=torch.float64)
        if len(args) == 2:
            return getattr(torch.ops.aten, name).Tensor, (args[0], constant)
    return functional, args


def _wide_dtype(argument: object) -> object:
    return torch.float64 if isinstance(argument, torch.dtype) and argument.is_floating_point else argument
