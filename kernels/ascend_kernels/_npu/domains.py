"""How an adapter says what the vendor documents as supported."""

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


def only(domain: str) -> Callable[[_Function], _Function]:
    def mark(function: _Function) -> _Function:
        vars(function)["only"] = domain
        return function

    return mark


def decline_if(condition: object, reason: str) -> None:
    if condition:
        raise NotImplementedError(reason)
