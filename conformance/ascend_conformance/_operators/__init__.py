"""The built-in operators, in one folder for each family.

To add one, put a module that defines `OPERATOR` in a family's folder. There is no list to enter it in. A module whose
name begins with an underscore holds shared code, and is passed over.
"""

import importlib
import pkgutil

from ascend_conformance._declaration.building import make_runnable
from ascend_conformance._declaration.schema import RunnableOperator
from ascend_conformance._errors import unknown
from ascend_reports.internal import OWN_PREFIX


def _discover() -> list[tuple[str, RunnableOperator]]:
    """Imports every operator's module, and gives each operator with its family, in the order in which to check them."""
    operators = []
    for found in pkgutil.walk_packages(__path__, f"{__name__}."):
        *_, family, module = found.name.split(".")
        if not found.ispkg and not module.startswith("_"):
            operators.append((family, make_runnable(importlib.import_module(found.name).OPERATOR)))
    # Those with the most axes take the longest. If they start first, parallel workers finish at about the same time.
    return sorted(operators, key=lambda pair: (-len(pair[1].axes), pair[1].name))


_DISCOVERED = _discover()
OPERATORS = {operator.name: operator for _, operator in _DISCOVERED}
FAMILIES = {operator.name: family for family, operator in _DISCOVERED}


def find_operator(name: str) -> RunnableOperator:
    """Gives the built-in operator of this name, or raises an error that suggests similar names."""
    operator: RunnableOperator | None = OPERATORS.get(name.lower().replace("-", "_"))
    if operator is None:
        raise unknown("operator", name, OPERATORS)
    return operator


def operator_name(text: str) -> str:
    """Gives an operator's name in results and saved cases. `text` is a built-in name, FILE.py:NAME or MODULE:NAME."""
    if ":" not in text:
        return find_operator(text).name
    return own_name(text.rpartition(":")[2])


def own_name(name: str) -> str:
    """Sets a user's operator apart from a built-in one of the same name, so that nothing mixes the two up."""
    return OWN_PREFIX + name if name in OPERATORS else name
