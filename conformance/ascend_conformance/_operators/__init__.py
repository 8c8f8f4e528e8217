"""The built-in operators, one to a module."""

import importlib
import pkgutil

from ascend_conformance._errors import UsageError, unknown
from ascend_conformance._operator import Operator

_NAMES = [found.name for found in pkgutil.iter_modules(__path__) if not found.name.startswith("_")]
_DECLARED: list[Operator] = [importlib.import_module(f"{__name__}.{name}").OPERATOR for name in _NAMES]
# Those with most axes take longest, and workers end together if they start with those.
OPERATORS = {operator.name: operator for operator in sorted(_DECLARED, key=lambda operator: -len(operator.axes))}


def find_operator(name: str) -> Operator:
    operator: Operator | None = OPERATORS.get(name.lower().replace("-", "_"))
    if operator is None:
        raise unknown("operator", name, OPERATORS)
    return operator


def operator_name(text: str) -> str:
    """Of a built-in operator, or of one that is declared at FILE.py:NAME or MODULE:NAME."""
    if ":" not in text:
        return find_operator(text).name
    name = text.rpartition(":")[2]
    if name in OPERATORS:
        raise UsageError(f"{text} has the name of a built-in operator; give it another")
    return name
