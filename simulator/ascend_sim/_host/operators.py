"""Lets `torch.ops` find the operators that torch_npu and a project's native code would have registered.

Nothing is registered with torch's dispatcher. A registration would outlive the simulation, and would clash with the
real torch_npu and with projects that define operators of their own in the `npu` namespace.
"""

from collections.abc import Callable
from typing import Any

import torch

from ascend_sim._host.modules import Missing, is_public, missing
from ascend_sim._host.native import NativeCode
from ascend_sim._host.torch_npu import answer_for
from ascend_sim._session.patches import Patches


class Answered:
    """An operator in `torch.ops.npu` that the fake torch_npu has a function for. Other overloads are missing."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.__name__ = name
        self._function = function

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return self._function(*arguments, **options)

    def __getattr__(self, overload: str) -> "Answered | Missing":
        if not is_public(overload):
            raise AttributeError(overload)
        if overload == "default":
            return self
        return missing(f"torch.ops.npu.{self.__name__}.{overload}", is_noted=True)


def _vendor_operator(name: str) -> Answered | Missing:
    if function := answer_for(name):
        return Answered(name, function)
    return missing(f"torch.ops.npu.{name}", is_noted=True)


def _is_stand_in(operator: object) -> bool:
    """Says whether only this module knows an operator, which may be given as "NAMESPACE::NAME"."""
    if isinstance(operator, str):
        namespace, _, name = operator.partition("::")
        operator = getattr(getattr(torch.ops, namespace), name.partition(".")[0], None)
    return isinstance(operator, (Answered, Missing))


def _register(register: Callable[..., Any], op: object, *arguments: Any, **options: Any) -> Any:
    """Skips the registration of a shape function or a gradient for a stand-in. torch would refuse it."""
    if not _is_stand_in(op):
        if register.__name__ == "register_fake":
            # torch reads the caller's module from the stack, which has two more frames here.
            options["_stacklevel"] = options.get("_stacklevel", 1) + 2
        return register(op, *arguments, **options)
    if arguments:
        return arguments[0]
    return options.get("func", lambda function: function)


def _implement(implement: Callable[..., None], library: Any, op_name: object, *arguments: Any, **options: Any) -> None:
    """Wraps `Library.impl`, which refuses a Meta kernel for an operator that the dispatcher does not know."""
    try:
        implement(library, op_name, *arguments, **options)
    except RuntimeError:
        is_bare_name = isinstance(op_name, str) and "::" not in op_name
        if not _is_stand_in(f"{library.ns}::{op_name}" if is_bare_name else op_name):
            raise


def install_operators(patches: Patches, native_code: NativeCode) -> None:
    """An operator that is really registered always comes first."""

    def look_up(find: Callable[[Any, str], Any], namespace: Any, name: str) -> Any:
        try:
            return find(namespace, name)
        except AttributeError:
            if stand_in := native_code.find_operator(namespace.name, name):
                return stand_in
            if namespace.name == "npu" and is_public(name):
                return _vendor_operator(name)
            raise

    patches.wrap(torch._ops._OpNamespace, "__getattr__", look_up)
    patches.wrap(torch.library.Library, "impl", _implement)
    for name in ("register_autograd", "register_fake"):
        patches.wrap(torch.library, name, _register)
