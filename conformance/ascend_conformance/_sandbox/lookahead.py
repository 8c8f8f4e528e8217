"""Runs the coming cases of a check on the other cores, and hands their results over in order."""

import queue
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from ascend_conformance._model.case import Case
from ascend_conformance._running.results import CaseResult
from ascend_conformance._sandbox.client import Sandbox
from ascend_conformance._sandbox.processes import ForkServer
from ascend_conformance._sandbox.protocol import Request

# Enough to keep the children busy while the next batch of cases is drawn.
_REQUESTS_FOR_EACH_CHILD = 32


class Lookahead:
    """Has one more child for each server. The check still takes every result in order, so its cases stay the same.

    After a crash or a hang it starts nothing more, since the check then rations its time case by case.
    """

    def __init__(self, sandbox: Sandbox, servers: Sequence[ForkServer]) -> None:
        self._sandbox = sandbox
        self._servers = servers
        self._twins: list[Sandbox] = []
        self._idle: queue.SimpleQueue[Sandbox] = queue.SimpleQueue()
        self._threads = ThreadPoolExecutor(max(len(servers), 1))
        self._is_on = bool(servers)

    def over(
        self, requests: Iterable[Request], most_needed: Callable[[], int]
    ) -> Iterator[tuple[Case, CaseResult | None]]:
        """Yields each request's case with its result, or with None if the caller is to run it.

        `most_needed` says how many more results the caller is sure to take.
        """
        left = iter(requests)
        started: deque[tuple[Case, Future[tuple[CaseResult, Sandbox]]]] = deque()
        while True:
            while self._may_start() and len(started) < min(most_needed(), self._room):
                if (request := next(left, None)) is None:
                    break
                started.append((request.case, self._start(request)))
            if started:
                case, future = started.popleft()
                yield case, self._result_of(future)
            elif request := next(left, None):
                yield request.case, None
            else:
                return

    def close(self) -> None:
        """Ends the children, and drops the results that were not taken."""
        self._is_on = False
        for twin in self._twins:
            twin.interrupt()
        self._threads.shutdown(cancel_futures=True)
        for twin in self._twins:
            twin.close()

    @property
    def _room(self) -> int:
        return _REQUESTS_FOR_EACH_CHILD * len(self._servers)

    def _may_start(self) -> bool:
        """The first call runs alone, since an implementation may build itself in it."""
        if self._sandbox.lost_seconds:
            self.close()
        return self._is_on and (bool(self._twins) or self._sandbox.is_warm)

    def _start(self, request: Request) -> Future[tuple[CaseResult, Sandbox]]:
        if not self._twins:
            self._twins = [self._sandbox.twin(server) for server in self._servers]
            for twin in self._twins:
                self._threads.submit(self._load, twin)
        return self._threads.submit(self._run, request)

    def _load(self, twin: Sandbox) -> None:
        """Loads the implementation once more. If it allows only one process, the check runs its cases by itself."""
        try:
            twin.load()
        except Exception:
            twin.interrupt()
        self._idle.put(twin)

    def _run(self, request: Request) -> tuple[CaseResult, Sandbox]:
        twin = self._idle.get()
        try:
            result = twin.run(request)
            if result.needs_restart:
                # Its record stays as it is until the check comes to this result.
                twin.interrupt()
            return result, twin
        finally:
            self._idle.put(twin)

    def _result_of(self, future: Future[tuple[CaseResult, Sandbox]]) -> CaseResult | None:
        if future.cancelled() or isinstance(future.exception(), InterruptedError):
            return None
        result, twin = future.result()
        if result.needs_restart:
            self._sandbox.learn_from(twin)
        return result
