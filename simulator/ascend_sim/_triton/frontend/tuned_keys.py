"""Remembers the configs of the first call with each key. A device keeps one of them, and does not prune again."""

from typing import Any

from ascend_sim._session.session import Session
from ascend_sim._triton.frontend.tuner import TunerCall


class TunedKeys:
    """The usable configs of each autotuner and key.

    The suite does not use it, because each of its cases must replay alone.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._configs: dict[tuple[Any, object], list[Any]] = {}
        self._marked: list[tuple[Any, object]] = []

    def remember(self, call: TunerCall, usable: list[Any]) -> None:
        """Keeps the configs, if this is the first call with its key."""
        if self._session.variant is not None or self._has_seen(call):
            return
        self._configs[call.tuner, call.key] = usable
        # These two marks show when the simulation retunes, and when the user clears the autotuner's cache.
        self._session.seen_launches.add((self, call.tuner, call.key))
        if call.key not in call.tuner.cache:
            call.tuner.cache[call.key] = usable[0]
            self._marked.append((call.tuner, call.key))

    def stale_configs(self, call: TunerCall) -> list[Any]:
        """Returns the configs of the first call with this key, if pruning would now drop any of them."""
        if self._session.variant is not None or not self._has_seen(call):
            return []
        earlier = self._configs[call.tuner, call.key]
        present = [config.kwargs for config in call.configs]
        return [] if all(config.kwargs in present for config in earlier) else earlier

    def forget(self) -> None:
        """Takes the marks out of the autotuners' caches, so that a real device tunes for itself."""
        for tuner, key in self._marked:
            tuner.cache.pop(key, None)

    def _has_seen(self, call: TunerCall) -> bool:
        return (self, call.tuner, call.key) in self._session.seen_launches and call.key in call.tuner.cache
