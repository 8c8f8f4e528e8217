"""Follows a torch function step by step, keeping beside each tensor its fp64 value and two radii of error."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_unflatten

from ascend_conformance._errors import Unjudged
from ascend_conformance._judging.expected import roundoff
from ascend_conformance._judging.results import as_results
from ascend_conformance._own.complex_steps import COMPLEX_STEPS
from ascend_conformance._own.composites import COMPOSITES
from ascend_conformance._own.rules import COPIES, Operand, Step, rule_for

_torch_decompositions = functools.cache(core_aten_decompositions)
_NEW = ("empty_like", "zeros_like", "ones_like", "full_like", "new_empty", "new_zeros", "new_ones", "new_full")
_RANGES = ("arange", "linspace")


def _no_bound(step: object) -> Unjudged:
    return Unjudged("undecided", f"no error bound is known for {step}: use simpler steps, or give `bound`")


def _is_complex(leaf: object) -> bool:
    return isinstance(leaf, complex) or getattr(getattr(leaf, "dtype", leaf), "is_complex", False)


class NoEscapes(TorchFunctionMode):
    """What is computed outside torch would come back as if it were exact."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.numpy, Tensor.tolist, Tensor.__array__) and args[0].is_floating_point():
            raise _no_bound(f"steps after .{func.__name__}()")
        return func(*args, **(kwargs or {}))


class Shadows(TorchDispatchMode):
    """A shadow belongs to a storage, so views and changes in place need no rules of their own."""

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._dtype = dtype
        self.only_copies = True
        self._shadows: dict[int, tuple[torch.UntypedStorage, Tensor]] = {}

    def of(self, tensor: Tensor) -> Tensor:
        """[3, ...]: the value, and its tight and loose radii. A tensor that no step has made is exact."""
        storage = tensor.untyped_storage()
        if storage._cdata not in self._shadows:
            values = torch.empty(0, dtype=tensor.dtype).set_(storage).double()
            self._shadows[storage._cdata] = storage, torch.stack([values, *[torch.zeros_like(values)] * 2])
        whole = self._shadows[storage._cdata][1]
        return whole.as_strided((3, *tensor.shape), (whole.shape[1], *tensor.stride()), tensor.storage_offset())

    def _is_followed(self, tensor: Tensor) -> bool:
        return tensor.is_floating_point() or tensor.untyped_storage()._cdata in self._shadows

    def _operand(self, tensor: Tensor) -> Operand:
        if not self._is_followed(tensor):
            return Operand(tensor.clone(), None, tensor.dtype)
        shadow = self.of(tensor).clone()
        value = shadow[0] if tensor.is_floating_point() else shadow[0].to(tensor.dtype)
        return Operand(value, shadow[1:] if shadow[1:].any() else None, tensor.dtype)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        leaves, structure = tree_flatten((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        is_random = torch.Tag.nondeterministic_seeded in func.tags and "attention" not in name
        # Some of these, such as `to` and `reshape`, only may give a view.
        if torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), "CompositeImplicitAutograd"):
            return self._decomposed(func, func, "", args, kwargs)
        is_view = (func.is_view and func._overloadname != "dtype") or name.startswith(("_unsafe_view", "unsafe_split"))
        if name in ("complex", "polar") or (any(map(_is_complex, leaves)) and (not is_view or name == "_conj")):
            if name not in COMPLEX_STEPS:
                raise _no_bound(f"{func} on complex numbers")
            with self:
                return COMPLEX_STEPS[name](*args, **kwargs)
        if name in _RANGES and not tensors:
            return self._range(func, args, kwargs)
        is_constant = not is_random and name != "logspace" and (name in _NEW or not tensors)
        if is_view or torch.Tag.inplace_view in func.tags or is_constant:
            return func(*args, **kwargs)
        in_place, base = func._schema.is_mutable, name.removesuffix("_")
        functional: Any = getattr(getattr(torch.ops.aten, base, None), func._overloadname, None) if in_place else func
        rule = rule_for(base, func) if functional and not is_random and "out" not in kwargs else None
        if rule is None and base not in COMPOSITES and not any(map(self._is_followed, tensors)):
            # Arithmetic on integers is exact.
            result = func(*args, **kwargs)
            if not is_random and not any(isinstance(x, Tensor) and x.is_floating_point() for x in as_results(result)):
                return result
        if rule is None:
            return self._decomposed(func, functional if base in COMPOSITES else func, base, args, kwargs)

        def call(values: list[Tensor]) -> list[Tensor]:
            given = iter(values)
            wide = [next(given) if isinstance(x, Tensor) else _widened(x) for x in leaves]
            arguments, options = tree_unflatten(wide, structure)
            return as_results(functional(*arguments, **options))

        operands = [self._operand(tensor) for tensor in tensors]
        is_exact = not any(map(self._is_followed, tensors))
        result = func(*args, **kwargs)
        outputs = as_results(result)
        if not is_exact or outputs[0].is_floating_point():
            step = Step(base, call, operands, outputs[0].dtype, self._dtype)
            self.only_copies &= base in COPIES
            try:
                shadows = rule(step)
            except NotImplementedError:
                # torch lacks a step that the rule needs. The reference did not decline.
                raise _no_bound(f"{func} on {outputs[0].dtype}") from None
            for output, shadow in zip(outputs, shadows):
                if not output.is_floating_point():
                    # As where a threshold is rounded to the tensor's dtype before it is compared.
                    shadow[1:] = shadow[1:].maximum((output.double() - shadow[0]).abs())
                self.of(output).copy_(shadow)
        return result

    def _range(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Tensor:
        result: Tensor = func(*args, **kwargs)
        if result.is_floating_point():
            values = func(*args, **kwargs | {"dtype": torch.float64})
            if not (values.equal(result.double()) and values.equal(values.round())):
                radius = (4 * roundoff(result.dtype) * values.abs().max()).expand(values.shape)
                self.of(result).copy_(torch.stack([values, radius, radius]))
        return result

    def _decomposed(self, func: Any, functional: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        if name == "_local_scalar_dense" and not self.of(args[0])[1:].any():
            return func(*args)
        steps: Callable[..., Any] = (
            COMPOSITES.get(name) or (_torch_decompositions().get(func) if name else None) or func.decompose
        )
        with self:
            result = steps(*args, **kwargs)
            if result is not NotImplemented:
                return result if functional is func else args[0].copy_(result)
        raise _no_bound(func)


def _widened(argument: object) -> object:
    return torch.float64 if isinstance(argument, torch.dtype) and argument.is_floating_point else argument
