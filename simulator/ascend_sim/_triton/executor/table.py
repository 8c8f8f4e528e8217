"""The table of operations. To support another one, register its translation in a module of `operations`."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ascend_sim._triton.executor.values import AnyValue

# Called with the translator, the operation and its operands' values; gives its results.
Translation = Callable[..., AnyValue | Sequence[AnyValue] | None]
TRANSLATIONS: dict[str, Translation] = {}
_Function = TypeVar("_Function", bound=Callable[..., Any])


def translates(*names: str) -> Callable[[_Function], _Function]:
    """Registers a function as the translation of these operations."""

    def register(function: _Function) -> _Function:
        TRANSLATIONS.update(dict.fromkeys(names, function))
        return function

    return register
