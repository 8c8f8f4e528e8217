"""Stores torch's operators on the device while a graph is being captured, and does not run them."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from ascend_sim._device import allocator, backend
from ascend_sim._session.findings import Unsupported
from ascend_sim._session.launching import calling_line
from ascend_sim._session.session import recorded_gap

_Key = torch._C.DispatchKey
_Operator = torch._ops.OpOverload
# These only allocate, or only ask about a tensor's form.
_WITHOUT_WORK = frozenset(
    """empty empty_like empty_permuted empty_strided new_empty new_empty_strided record_stream is_pinned is_set_to
    is_same_size _unsafe_view _has_compatible_shallow_copy_type""".split()  # noqa: SIM905
)
# What users know these operators as.
_USUAL_NAMES = {"_local_scalar_dense": "item", "_to_copy": "to"}


def _is_on_device(value: object) -> bool:
    if isinstance(value, torch.Tensor):
        return backend.is_on_device(value)
    return isinstance(value, torch.device) and value.type == "npu"


def _has_kernel(operator: _Operator, key: torch._C.DispatchKey) -> bool:
    return torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), key)


def _is_blocking_transfer(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Says whether a call copies between the host and the device, and waits until that is done."""
    if name == "lift_fresh":  # `torch.tensor(data, device="npu")`, which copies nothing if there is no data
        return bool(arguments[0].numel())
    if name == "_to_copy":
        sides = arguments[0], options.get("device") or arguments[0]
        is_blocking = not options.get("non_blocking")
    elif name == "copy_":
        sides = arguments[0], arguments[1]
        is_blocking = not any(arguments[2:])
    else:
        return False
    return is_blocking and _is_on_device(sides[0]) != _is_on_device(sides[1])


def _without_data(value: object) -> object:
    """Gives an argument as the meta device takes it."""
    if isinstance(value, torch.device):
        return torch.device("meta")
    if isinstance(value, torch.Generator):
        return None
    if not isinstance(value, torch.Tensor) or (value.is_cpu and value.ndim == 0):
        return value
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")


def as_captured(tensor: torch.Tensor) -> torch.Tensor:
    """Fixes a tensor's address and shape, whatever is later done to the object. A host number is fixed by its value."""
    with torch._C._DisableTorchDispatch():
        return tensor.clone() if tensor.is_cpu and tensor.ndim == 0 else tensor.detach()


class Recorder(TorchDispatchMode):
    """Hands each operator to `defer`, and returns results of the right form that are not yet written."""

    def __init__(self, defer: Callable[[Callable[[], object]], bool], note_host_wait: Callable[[str], None]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._defer = defer
        self._note_host_wait = note_host_wait

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise torch imports its compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        options = kwargs or {}
        name = func.overloadpacket.__name__
        if not any(map(_is_on_device, tree_leaves((args, options)))):
            return func(*args, **options)
        if (inner := self._kernel_to_look_into(func)) is not None:
            with self:
                return func._op_dk(inner, *args, **options)
        if _is_blocking_transfer(name, args, options) or torch.Tag.data_dependent_output in func.tags:
            return self._wait(func, args, options)
        if func.is_view or torch.Tag.inplace_view in func.tags or name in _WITHOUT_WORK:
            return func(*args, **options)
        return self._record(func, args, options)

    def _kernel_to_look_into(self, operator: _Operator) -> torch._C.DispatchKey | None:
        """Finds a kernel that is host code made of other operators and launches, as those of other libraries are."""
        if operator.namespace != "aten":
            for key in (_Key.PrivateUse1, _Key.CompositeExplicitAutograd):
                if _has_kernel(operator, key):
                    return key
        if _has_kernel(operator, _Key.CompositeImplicitAutograd) and not _has_kernel(operator, _Key.PrivateUse1):
            return _Key.CompositeImplicitAutograd
        return None

    def _wait(self, operator: _Operator, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """Reports a wait. If that is a known failure, the operator runs."""
        __tracebackhide__ = True
        name = operator.overloadpacket.__name__
        self._note_host_wait("torch.tensor" if name == "lift_fresh" else _USUAL_NAMES.get(name, name))
        return operator(*arguments, **options)

    def _record(self, operator: _Operator, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        meta_arguments, meta_options = tree_map(_without_data, (arguments, options))
        try:
            forms = operator(*meta_arguments, **meta_options)
        except RuntimeError as error:
            # The size of the result depends on values, so the host has to read them.
            if torch.Tag.dynamic_output_shape in operator.tags:
                return self._wait(operator, arguments, options)
            if isinstance(error, NotImplementedError):
                reason = f"the simulator cannot capture {operator.name()} in a graph"
                raise recorded_gap(Unsupported(reason, calling_line())) from error
            raise
        given = dict(zip(map(id, tree_leaves((meta_arguments, meta_options))), tree_leaves((arguments, options))))
        device = options.get("device") or "npu"
        new: dict[int, torch.Tensor] = {}

        def result_for(form: torch.Tensor) -> torch.Tensor:
            if id(form) in given:
                result: torch.Tensor = given[id(form)]
                return result if result.shape == form.shape else result.resize_(form.shape)
            new[id(form)] = torch.empty_strided(form.shape, form.stride(), dtype=form.dtype, device=device)
            return new[id(form)]

        results = tree_map_only(torch.Tensor, result_for, forms)
        targets = [as_captured(new[id(form)]) if id(form) in new else None for form in tree_leaves(forms)]
        arguments, options = tree_map_only(torch.Tensor, as_captured, (arguments, options))
        self._defer(lambda: _store(operator(*arguments, **options), targets))
        return results


def _store(results: object, targets: list[torch.Tensor | None]) -> None:
    """Copies the results of a replayed operator to the addresses that they had in the capture."""
    for result, target in zip(tree_leaves(results), targets):
        if target is not None and result is not None:
            allocator.mark_filled(target, is_input=False)
            backend.host_view(target).copy_(backend.host_view(result))
