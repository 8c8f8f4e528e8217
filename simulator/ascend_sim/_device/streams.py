"""Streams and events. All work is done when its call returns, so they order nothing and take no time."""

import contextlib
import functools
import itertools
import threading
from collections.abc import Iterator

import torch

from ascend_sim._device.graphs import note_host_wait


class Event:
    """A point in a stream."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> None:
        self.npu_event = 0

    def record(self, stream: "Stream | None" = None) -> None:
        """The work before this point is already done."""

    def wait(self, stream: "Stream | None" = None) -> None:
        """There is nothing to wait for."""

    def reset(self, stream: "Stream | None" = None) -> None:
        """An event has no state."""

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        note_host_wait("Event.synchronize")

    def elapsed_time(self, end_event: "Event") -> float:
        """Gives NaN, since simulated time says nothing of a device's."""
        return float("nan")


class Stream(torch.Stream):
    """A queue of work on the device."""

    _handles = itertools.count()
    npu_stream: int

    def __new__(cls, device: object = None, priority: int = 0, **options: object) -> "Stream":
        self = super().__new__(cls, "npu")
        self.npu_stream = next(cls._handles)
        return self

    def __init__(self, device: object = None, priority: int = 0, **options: object) -> None:
        self.priority = priority
        self._outer: list[Stream] = []

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __hash__(self) -> int:
        return self.npu_stream

    def __enter__(self) -> "Stream":
        self._outer.append(current_stream())
        set_stream(self)
        return self

    def __exit__(self, *error: object) -> None:
        set_stream(self._outer.pop())

    def wait_event(self, event: object) -> None:
        """There is nothing to wait for."""

    def wait_stream(self, stream: object) -> None:
        """There is nothing to wait for."""

    def record_event(self, event: Event | None = None) -> Event:  # type: ignore[override]
        return event or Event()


_current = threading.local()
# A stream can be made only once the device has started.
_default_stream = functools.cache(Stream)


def default_stream(device: object = None) -> Stream:
    return _default_stream()


def current_stream(device: object = None) -> Stream:
    return getattr(_current, "stream", None) or default_stream()


def set_stream(stream: Stream | None) -> None:
    _current.stream = stream or current_stream()


@contextlib.contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    """Makes a stream the current one for the block."""
    outer = current_stream()
    set_stream(stream)
    try:
        yield
    finally:
        set_stream(outer)
