"""What surrounds users' code whenever it runs."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from ascend_conformance._running.forks import EndsForks
from ascend_conformance._running.global_state import GlobalState
from ascend_conformance._running.imports import Imports, Side


class Scope:
    """Isolates one piece of users' code. The implementation has one scope, and a user's reference has another.

    Inside it, the code finds its own helper modules and the global settings that it made. Neither gets out, and
    nor does a process that it forks.
    """

    def __init__(self, imports: Imports, side: Side) -> None:
        self.imports = imports
        self._side = side
        self._state = GlobalState()
        self._is_entered = False

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Enters the scope. Entering it again from inside costs nothing."""
        if self._is_entered:
            with EndsForks():
                yield
            return
        self.imports.activate(self._side)
        self._is_entered = True
        try:
            with self._state.in_force(), EndsForks():
                yield
        finally:
            self._is_entered = False

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Wraps a function so that it always runs in this scope."""

        @functools.wraps(function)
        def scoped(*arguments: Any, **options: Any) -> Any:
            with self.entered():
                return function(*arguments, **options)

        return scoped
