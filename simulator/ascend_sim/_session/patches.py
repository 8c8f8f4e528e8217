"""Temporary changes to other libraries, undone in reverse order."""

import contextlib
import os
import sys
import types
from collections.abc import Callable, MutableMapping
from typing import Any

_ABSENT = object()


class Patches(contextlib.ExitStack):
    def item(self, mapping: MutableMapping[str, Any], key: str, value: object) -> None:
        previous = mapping.get(key, _ABSENT)
        mapping[key] = value
        self.callback(lambda: mapping.pop(key, None) if previous is _ABSENT else mapping.update({key: previous}))

    def attribute(self, owner: object, name: str, value: object) -> None:
        previous = vars(owner).get(name, _ABSENT)
        setattr(owner, name, value)
        self.callback(lambda: delattr(owner, name) if previous is _ABSENT else setattr(owner, name, previous))

    def wrap(self, owner: object, name: str, wrapper: Callable[..., Any]) -> None:
        """Calls to the function or method go to `wrapper`, with the original as its first argument."""
        original = getattr(owner, name)

        def replacement(*arguments: Any, **options: Any) -> Any:
            return wrapper(original, *arguments, **options)

        replacement.__name__, replacement.__doc__ = name, original.__doc__
        self.attribute(owner, name, replacement)

    def environment(self, name: str, value: str) -> None:
        self.item(os.environ, name, value)

    def module(self, name: str, module: types.ModuleType) -> None:
        self.item(sys.modules, name, module)
        parent, _, child = name.rpartition(".")
        if parent:
            self.attribute(sys.modules[parent], child, module)
