"""How an adapter says what the vendor documents as supported."""

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


def only(domain: str) -> Callable[[_Function], _Function]:
    """Marks an adapter with the cases that it supports, in the syntax of `--only`."""

    def mark(function: _Function) -> _Function:
        vars(function)["only"] = domain
        return function

    return mark


def decline_if(condition: object, reason: str) -> None:
    """Skips a case that the vendor's operator does not support."""
    if condition:
        raise NotImplementedError(reason)
