"""Follows a torch function through the dispatcher, and breaks it into steps whose error is known."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten

from ascend_conformance._errors import CannotJudge
from ascend_conformance._oracle.judge import as_results
from ascend_conformance._oracle.rounding import roundoff
from ascend_conformance._oracle.tracing.complex_steps import COMPLEX_STEPS
from ascend_conformance._oracle.tracing.fused_steps import FUSED_STEPS
from ascend_conformance._oracle.tracing.modes import EagerMode
from ascend_conformance._oracle.tracing.sampler import DEPENDS_ON_A_TIE, Operation, Sampler, no_bound
from ascend_conformance._oracle.tracing.steps import kind_of
from ascend_conformance._oracle.tracing.traces import History

_torch_decompositions = functools.cache(core_aten_decompositions)
_NEW = ("empty_like", "zeros_like", "ones_like", "full_like", "new_empty", "new_zeros", "new_ones", "new_full")
_RANGES = ("arange", "linspace")


def _is_complex(leaf: object) -> bool:
    return isinstance(leaf, complex) or getattr(getattr(leaf, "dtype", leaf), "is_complex", False)


class ForbidNumpy(TorchFunctionMode):
    """Refuses to let floats leave torch. What is computed outside would come back as if it were exact."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.numpy, Tensor.tolist, Tensor.__array__) and args[0].is_floating_point():
            raise no_bound(f"steps after .{func.__name__}()")
        return func(*args, **(kwargs or {}))


class ErrorTracer(EagerMode):
    """Hands each simple step to the sampler. Views and constants just run, and other steps are decomposed."""

    def __init__(self, sampler: Sampler) -> None:
        super().__init__()
        self._sampler = sampler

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
                raise no_bound(f"{func} on complex numbers")
            return self._in_steps(COMPLEX_STEPS[name], func, args, kwargs)
        if name in _RANGES and not tensors:
            return self._range(func, args, kwargs)
        if torch.Tag.nondeterministic_seeded in func.tags and "attention" not in name:
            raise no_bound(func)
        is_constant = name != "logspace" and (name in _NEW or not tensors)
        if is_view or is_constant or torch.Tag.inplace_view in func.tags:
            return func(*args, **kwargs)
        return self._computed(func, args, kwargs, tensors)

    def _computed(self, func: Any, args: Any, kwargs: dict[str, Any], tensors: list[Tensor]) -> Any:
        name = func.overloadpacket.__name__.removesuffix("_")
        functional = func
        if func._schema.is_mutable:
            functional = getattr(getattr(torch.ops.aten, name, None), func._overloadname, None)
        kind = kind_of(name, func, args, kwargs) if functional and "out" not in kwargs else None
        if kind is not None:
            return self._sampler.run(Operation(name, kind, func, functional, args, kwargs))
        if name in FUSED_STEPS:
            result = self._in_steps(FUSED_STEPS[name], func, args, kwargs)
            return result if functional is func else self._in_steps(Tensor.copy_, func, (args[0], result), {})
        is_exact = all(map(self._sampler.traces.is_exact, tensors))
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
            raise no_bound(func)
        return result

    def _range(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Tensor:
        """Makes a range. Unless it holds whole numbers, each may be off by a rounding of the largest."""
        result: Tensor = func(*args, **kwargs)
        if result.is_floating_point():
            values = func(*args, **kwargs | {"dtype": torch.float64})
            if not (values.equal(result.double()) and values.equal(values.round())):
                stack = self._sampler.machines.with_error(values[None], roundoff(result.dtype) * values.abs().max())
                history = History(is_computed=True, is_approximate=True, is_rearranged_only=False)
                self._sampler.traces.record_new(result, stack, history)
        return result
