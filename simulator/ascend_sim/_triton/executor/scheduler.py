"""Runs programs that pause: at barriers, and every so often in `while` loops."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

import numpy as np

from ascend_sim import _core
from ascend_sim._session.findings import Location
from ascend_sim._session.session import Session
from ascend_sim._triton.executor.barriers import Barrier
from ascend_sim._triton.executor.overflow import Overflows
from ascend_sim._triton.executor.undefined import Labels

CHECK_EVERY = 64
# A loop looks endless when it is this near to its limit of steps.
_LAST_STEPS = 248_000


@dataclass(frozen=True, eq=False)
class Loop:
    """A `while` loop of the kernel."""

    location: Location | None
    polls: bool  # it has an atomic or a volatile load, so it may be waiting for another program


# A barrier, or a loop with its steps so far and the values that it carries.
Pause = Barrier | tuple[Loop, int, list[Any]]


@dataclass(eq=False)
class Task:
    """One program that can pause, with its state."""

    number: int
    undefined: Labels
    overflows: Overflows
    steps: Generator[Pause, None, None]
    last_seen: dict[Loop, tuple[int, int, list[bytes]]] = field(default_factory=dict)
    stuck_in: Loop | None = None


class Host(Protocol):
    """What the scheduler needs of a launch."""

    memory: _core.Memory

    def enter(self, number: int, undefined: Labels, overflows: Overflows) -> None: ...

    def fail(self, kind: str, message: str, location: Location | None) -> NoReturn: ...


class Scheduler:
    """Lets the programs of a launch take turns, and notices loops that never end."""

    def __init__(self, host: Host, session: Session, max_steps: int) -> None:
        self._host = host
        self._max_steps = max_steps
        self._session = session
        self._chip = session.chip
        self._programs = 0
        self._ended = 0
        self._unstarted: list[Task] = []  # the lowest is last
        self._waiting: list[Task] = []
        self._at_barrier: dict[Task, Barrier] = {}

    def run(self, tasks: Iterable[Task]) -> None:
        """Runs all programs to their end. A barrier is passed when no program waits in a loop.

        Programs that can see each other's progress come in falling order. Only those need to queue for a core.
        """
        for task in tasks:
            if task.number == self._programs and not self._unstarted:
                self._advance(task)
            else:
                self._unstarted.append(task)
            self._programs += 1
        self._fill_cores()
        while self._waiting or self._at_barrier:
            if not self._waiting:
                self._pass_barrier()
            changes_before = self._host.memory.changes()
            turn = self._waiting
            self._waiting = []
            # A program mostly waits for a lower one, so this order needs the fewest turns.
            for task in sorted(turn, key=lambda task: task.number):
                self._advance(task)
            if self._host.memory.changes() == changes_before and all(task.stuck_in for task in turn):
                self._report_deadlock(turn[0])
            self._fill_cores()

    def _fill_cores(self) -> None:
        """Gives the free cores to the lowest programs that have not started, and runs those from the highest down."""
        while self._unstarted:
            free = self._chip.vector_cores - len(self._waiting) - len(self._at_barrier)
            if free == 0:
                return
            # The highest program must not be left to run last, which is the order that a faulty kernel hopes for.
            if free > 1 and len(self._unstarted) == free + 1:
                free -= 1
            wave = self._unstarted[-free:]
            del self._unstarted[-free:]
            for task in wave:
                self._advance(task)

    def _pass_barrier(self) -> None:
        """Lets the programs at a barrier go on, unless a device would hang there."""
        task, barrier = next(iter(self._at_barrier.items()))
        if reason := barrier.why_it_hangs(self._chip, self._programs, self._ended):
            self._host.enter(task.number, {}, {})
            self._host.fail("endless-loop", reason, barrier.location)
        self._host.memory.pass_barrier()
        self._waiting = list(self._at_barrier)
        self._at_barrier = {}

    def _report_deadlock(self, task: Task) -> NoReturn:
        assert task.stuck_in is not None
        self._host.enter(task.number, {}, {})
        message = "this loop waits for a write that no program will make"
        if self._unstarted:
            message += (
                f": all {self._chip.vector_cores} cores are taken by programs that wait, so the other "
                f"{len(self._unstarted):,} never start. Launch at most one program for each core"
            )
        self._host.fail("endless-loop", message, task.stuck_in.location)

    def _advance(self, task: Task) -> None:
        """Runs a program until it ends, reaches a barrier, or may be waiting for another program."""
        self._host.enter(task.number, task.undefined, task.overflows)
        task.stuck_in = None
        for pause in task.steps:
            if isinstance(pause, Barrier):
                self._at_barrier[task] = pause
                return
            loop, steps, carried = pause
            state = (self._host.memory.changes(), [np.asarray(value).tobytes() for value in carried])
            repeats = task.last_seen.get(loop) == (steps - CHECK_EVERY, *state)
            task.last_seen[loop] = (steps, *state)
            self._session.has_long_loop |= steps > self._max_steps - _LAST_STEPS
            if steps > self._max_steps:
                self._host.fail("endless-loop", f"this loop is still running after {steps:,} steps", loop.location)
            if loop.polls:
                task.stuck_in = loop if repeats else None
                self._waiting.append(task)
                return
            if repeats:
                message = "this loop never ends: its variables repeat and it changes no memory"
                self._host.fail("endless-loop", message, loop.location)
        self._ended += 1
