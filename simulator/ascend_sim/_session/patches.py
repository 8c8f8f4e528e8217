"""Temporary changes to other libraries, undone in reverse order."""

import contextlib
import os
import sys
import types
from collections.abc import Callable, MutableMapping
from typing import Any

_ABSENT = object()


class Patches(contextlib.ExitStack):
    """A stack of changes to attributes, mappings and modules. Closing it undoes them."""

    def item(self, mapping: MutableMapping[str, Any], key: str, value: object) -> None:
        """Sets an item of a mapping."""
        previous = mapping.get(key, _ABSENT)
        mapping[key] = value
        if previous is _ABSENT:
            self.callback(mapping.pop, key, None)
        else:
            self.callback(mapping.__setitem__, key, previous)

    def attribute(self, owner: object, name: str, value: object) -> None:
        """Sets an attribute, which the owner need not have yet."""
        previous = vars(owner).get(name, _ABSENT)
        setattr(owner, name, value)
        if previous is _ABSENT:
            self.callback(delattr, owner, name)
        else:
            self.callback(setattr, owner, name, previous)

    def wrap(self, owner: object, name: str, wrapper: Callable[..., Any]) -> None:
        """Sends calls of a function or method to `wrapper`, with the original as its first argument."""
        original = getattr(owner, name)

        def replacement(*arguments: Any, **options: Any) -> Any:
            return wrapper(original, *arguments, **options)

        replacement.__name__ = name
        replacement.__doc__ = original.__doc__
        self.attribute(owner, name, replacement)

    def environment(self, name: str, value: str) -> None:
        self.item(os.environ, name, value)

    def module(self, name: str, module: types.ModuleType) -> None:
        self.item(sys.modules, name, module)
        parent, _, child = name.rpartition(".")
        if parent:
            self.attribute(sys.modules[parent], child, module)
