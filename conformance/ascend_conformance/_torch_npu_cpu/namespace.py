"""Makes `torch.ops.npu.X` behave like `torch_npu.X` inside a simulation.

Nothing is registered with torch's dispatcher. A registration would outlive the simulation, and would clash with the
real torch_npu and with projects that define operators of their own in the `npu` namespace.
"""

import sys
from collections.abc import Callable
from typing import Any

import torch

from ascend_sim import Unsupported
from ascend_sim.internal import is_simulating

_CASTS = ("npu_dtype_cast", "npu_format_cast")
_Answer = Callable[..., Any]


def _is_private(name: str) -> bool:
    """True for the names that Python and its tools probe for. The vendor's private operators begin with `_npu`."""
    return name.startswith("_") and not name.lower().startswith("_npu")


class _Operators:
    """The operators of one simulation. `watched` makes a function report what it cannot do to that simulation."""

    def __init__(self, answers: dict[str, _Answer], watched: Callable[[_Answer], _Answer]) -> None:
        self._answers = answers
        self._watched = watched

    def call(self, name: str, /, *arguments: Any, **options: Any) -> Any:
        """Calls the answer for an operator. Raises `Unsupported` if there is none."""

        def refuse(*arguments: Any, **options: Any) -> None:
            raise Unsupported(f"torch.ops.npu.{name} needs a device: the simulator runs Triton kernels only")

        answer = self._answers.get(name.removesuffix(".default")) or self._watched(refuse)
        return answer(*arguments, **options)


class _Operator:
    """An operator, or one of its overloads."""

    def __init__(self, name: str, operators: _Operators) -> None:
        self.__name__ = name
        self._operators = operators

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return self._operators.call(self.__name__, *arguments, **options)

    def __getattr__(self, overload: str) -> "_Operator":
        if _is_private(overload) or "." in self.__name__:
            raise AttributeError(overload)
        return _Operator(f"{self.__name__}.{overload}", self._operators)


def _look_up(name: str) -> Any:
    """Finds an attribute that `torch.ops.npu` lacks. An operator that is really registered comes first."""
    namespace = torch.ops.npu
    torch_npu = sys.modules.get("torch_npu")
    is_simulated = is_simulating()
    if not is_simulated:
        vars(namespace).pop("__getattr__", None)
    try:
        return type(namespace).__getattr__(namespace, name)
    except AttributeError:
        if not is_simulated or _is_private(name):
            raise
    operators = getattr(torch_npu, "_operators", None) or _Operators({}, lambda answer: answer)
    return _Operator(name, operators)


def answer_in_namespace(answers: dict[str, _Answer], watched: Callable[[_Answer], _Answer]) -> None:
    """Makes the answers reachable in `torch.ops.npu`. They are kept on the fake torch_npu, and go away with it."""
    torch_npu = sys.modules["torch_npu"]
    casts = {name: getattr(torch_npu, name) for name in _CASTS}
    vars(torch_npu)["_operators"] = _Operators(answers | casts, watched)
    # The namespace is a module, so Python asks this function for the attributes that it lacks.
    vars(torch.ops.npu)["__getattr__"] = _look_up
