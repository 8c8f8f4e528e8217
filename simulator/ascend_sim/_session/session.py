"""A simulation as the front ends and the device see it: its options, its record, and the rules for reporting."""

import contextlib
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar

from ascend_sim._session.chips import find_chip
from ascend_sim._session.findings import (
    DeviceWarning,
    Finding,
    KernelFault,
    KernelWarning,
    Location,
    SetupError,
    Unsupported,
)
from ascend_sim._session.launching import innermost_line_outside, launch_error
from ascend_sim._session.options import Options
from ascend_sim._session.patches import Patches
from ascend_sim._session.record import Record, RecordEntry


class _Launches:
    """Lets one thread launch at a time, and knows which thread that is."""

    lock = threading.RLock()
    thread: int | None = None

    @classmethod
    def reset_in_child(cls) -> None:
        """Frees the lock if another thread was launching at the fork, since the child does not have that thread."""
        if cls.lock.acquire(blocking=False):
            cls.lock.release()
        else:
            cls.lock = threading.RLock()
            cls.thread = None


os.register_at_fork(after_in_child=_Launches.reset_in_child)


def is_inside_a_launch() -> bool:
    return _Launches.thread == threading.get_ident()


def emit_warning(finding: Finding, category: type[Warning]) -> None:
    """Emits a Python warning at the finding's line."""
    file, line = finding.location or ("", 0)
    warnings.warn_explicit(f"{finding.kind}: {finding.message}", category, file, line)


def is_in_long_loop() -> bool:
    """Says whether the running launch has a loop that looks endless, but has not yet reached its limit of steps."""
    return Session.active is not None and Session.active.has_long_loop


@dataclass
class Compilations:
    """What Ascend's compiler has been asked about."""

    # For the key of each specialisation, whether its on-chip memory was planned.
    was_planned: dict[str, bool] = field(default_factory=dict)
    # For the name of each kernel, the most bytes of the unified buffer that it takes.
    on_chip_bytes: dict[str, int] = field(default_factory=dict)


class Session:
    """The state of one simulation that all of its front ends share."""

    # The innermost session that is installed.
    active: ClassVar["Session | None"] = None

    def __init__(
        self, options: Options, is_known: Callable[[Finding], bool] | None, on_activity: Callable[[str], None] | None
    ) -> None:
        self.options = options
        self.chip = find_chip(options.soc)
        self.record = Record()
        self.compilations = Compilations()
        # A launch may have variants, such as the configs of an autotuner.
        # With a number, only that variant of each launch runs. With None, they all do.
        self.variant: int | None = None
        # A front end's marks for the launches that it has seen, since a first launch may differ from later ones.
        self.seen_launches: set[object] = set()
        # A finding never points at a line of these packages. Each front end adds its language's package.
        self.library_packages = {"ascend_sim", "contextlib"}
        # A front end sets this when a loop has taken more steps than the launch's data can explain.
        self.has_long_loop = False
        # Whether a launch runs only the ends of its grid and of its loops. Its results then mean nothing.
        self.is_sampling = False
        self._is_known = is_known
        self._on_activity = on_activity
        self._activity = "host"

    def install(self, patches: Patches) -> None:
        """Makes this the active session. Inside another one, it reports to that too, and shares its callbacks."""
        outer = Session.active
        if outer is not None:
            self.record.outer = outer.record
            self._is_known = self._is_known or outer._is_known
            self._on_activity = self._on_activity or outer._on_activity
        patches.attribute(Session, "active", self)

    def is_known(self, finding: Finding) -> bool:
        return self._is_known is not None and self._is_known(finding)

    def launching_line(self) -> Location | None:
        """Returns the line of the user's code that made the running launch."""
        return innermost_line_outside(self.library_packages)

    @contextlib.contextmanager
    def activity(self, name: str) -> Iterator[None]:
        """Tells the `on_activity` callback what the process does during the block."""
        outer = self._activity
        self._set_activity(name)
        try:
            yield
        finally:
            self._set_activity(outer)

    def _set_activity(self, name: str) -> None:
        self._activity = name
        if self._on_activity is not None:
            self._on_activity(name)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Records a fault, or what cannot be simulated, as it leaves the block."""
        __tracebackhide__ = True
        try:
            yield
        except KernelFault as fault:
            self.record.add(RecordEntry(finding=fault.finding, stopped_the_launch=True))
            raise fault.with_traceback(None) from None
        except Unsupported as error:
            self.record.note_unsupported(error)
            raise error.with_traceback(None) from None

    @contextlib.contextmanager
    def launching(self) -> Iterator[None]:
        """Surrounds each layer of a launch, such as an autotuner. Records any error that leaves the outermost."""
        __tracebackhide__ = True
        if is_inside_a_launch():
            yield
            return
        with _Launches.lock, self.watching():
            _Launches.thread = threading.get_ident()
            try:
                yield
            except (KernelFault, Unsupported):
                raise
            except (SetupError, MemoryError) as error:
                reason = f"a launch could not be simulated: {error!r}"
                self.record.note_unsupported(Unsupported(reason, self.launching_line()))
                raise
            except Exception as error:
                self.record.add(RecordEntry(launch_error=launch_error(error, self.launching_line())))
                raise
            finally:
                _Launches.thread = None
                self.has_long_loop = False

    def warn(self, finding: Finding) -> None:
        """Reports a hazard, once for each line."""
        if self.record.has_found(finding):
            return
        self.record.add(RecordEntry(finding=finding, is_once_per_line=True))
        if self.options.emit_warnings and not self.is_known(finding):
            emit_warning(finding, KernelWarning)

    def warn_of_device(self, finding: Finding) -> None:
        """Reports a tensor on the wrong device, once for each line."""
        if self.record.has_warned_of_device(finding):
            return
        self.record.add(RecordEntry(device_warning=finding))
        if self.options.emit_warnings:
            emit_warning(finding, DeviceWarning)

    def goes_past(self, error: Finding) -> bool:
        """Says whether a launch may go on past an error. If so, the error is recorded, once for each line."""
        if not self.is_known(error):
            return False
        if not self.record.has_found(error):
            self.record.add(RecordEntry(finding=error, is_once_per_line=True))
        return True


def recorded_gap(error: Unsupported) -> Unsupported:
    """Records a gap in the active simulation, so that a caller that catches it does not hide it. Returns the error."""
    if Session.active is not None:
        Session.active.record.note_unsupported(error)
    return error
