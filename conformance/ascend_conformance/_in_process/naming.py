"""Reads the operator and the implementation that a user's test names."""

import functools
from collections.abc import Callable

from ascend_conformance._declaration.building import make_runnable
from ascend_conformance._declaration.declaration import Operator, declaration_of
from ascend_conformance._declaration.schema import RunnableOperator
from ascend_conformance._errors import UsageError
from ascend_conformance._operators import find_operator
from ascend_conformance._running.implementation import Implementation, read_signature
from ascend_conformance._running.imports import Imports
from ascend_conformance._running.scope import Scope

Function = Callable[..., object]


@functools.cache
def _runnable(declared: Operator) -> RunnableOperator:
    return make_runnable(declared)


def operator_of(named: str | Function) -> RunnableOperator:
    """Gives the operator that a built-in's name, a decorated function or an `Operator` stands for."""
    if isinstance(named, str):
        return find_operator(named)
    declared = declaration_of(named)
    if declared is None:
        raise UsageError(
            f"{name_of(named)} is not an operator. Give the name of a built-in operator, "
            "or decorate the reference with ascend_conformance.operator"
        )
    return _runnable(declared)


def name_of(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def implementation_of(function: Function, operator: RunnableOperator) -> Implementation:
    """Reads which options a function takes, and its `only` attribute, as the command does."""
    if isinstance(function, Operator):
        function = function.reference
    if not callable(function):
        raise UsageError(f"the implementation must be a function, not {function!r}")
    imports = Imports()
    return read_signature(function, operator, name_of(function), Scope(imports, imports.implementation))
