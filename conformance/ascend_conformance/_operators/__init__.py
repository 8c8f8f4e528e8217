"""The built-in operators, one to a module."""

import importlib
import pkgutil

from ascend_conformance._declaration.building import make_runnable
from ascend_conformance._declaration.schema import RunnableOperator
from ascend_conformance._errors import unknown
from ascend_reports import OWN_PREFIX

_NAMES = [found.name for found in pkgutil.iter_modules(__path__) if not found.name.startswith("_")]
_DECLARED: list[RunnableOperator] = [
    make_runnable(importlib.import_module(f"{__name__}.{name}").OPERATOR) for name in _NAMES
]
# Those with most axes take longest, and workers end together if they start with those.
OPERATORS = {operator.name: operator for operator in sorted(_DECLARED, key=lambda operator: -len(operator.axes))}


def find_operator(name: str) -> RunnableOperator:
    operator: RunnableOperator | None = OPERATORS.get(name.lower().replace("-", "_"))
    if operator is None:
        raise unknown("operator", name, OPERATORS)
    return operator


def operator_name(text: str) -> str:
    """The name that results and saved cases give an operator: a built-in one, or FILE.py:NAME or MODULE:NAME."""
    if ":" not in text:
        return find_operator(text).name
    return own_name(text.rpartition(":")[2])


def own_name(name: str) -> str:
    """Sets a user's operator apart from a built-in one of the same name, so that nothing mixes the two up."""
    return OWN_PREFIX + name if name in OPERATORS else name
