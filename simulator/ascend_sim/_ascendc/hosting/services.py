"""Answers what host code asks of the device: launches, memory and facts about the chip."""

import contextlib
import ctypes
import functools
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import torch

from ascend_sim._ascendc.compiling.host_code import build_bridge
from ascend_sim._ascendc.hosting.conversions import HostArgument
from ascend_sim._ascendc.launching.debug_info import demangled, library_at
from ascend_sim._ascendc.launching.launch import active_session
from ascend_sim._ascendc.operators.entries import ENTRIES
from ascend_sim._ascendc.operators.executors import Executors
from ascend_sim._ascendc.operators.host_library import note_stand_in
from ascend_sim._device import backend, graphs
from ascend_sim._session.chips import DEFAULT_SOC, Chip, find_chip
from ascend_sim._session.findings import Unsupported
from ascend_sim._session.session import Session


class Client(Protocol):
    """A loaded extension."""

    def launch(self, unit: str, kernel: str, blocks: int, arguments: list[HostArgument]) -> None: ...

    def why_missing(self, function: str) -> Unsupported: ...


class _ForeignCall(threading.local):
    """A call through ctypes. A C++ exception cannot pass through one, so its error waits until the call returns."""

    is_running = False
    error: BaseException | None = None


def _chip() -> Chip:
    return Session.active.chip if Session.active else find_chip(DEFAULT_SOC)


@functools.cache
def _c_string(text: str) -> "ctypes.Array[ctypes.c_char]":
    return ctypes.create_string_buffer(text.encode())


class Services:
    """The other side of `host/bridge.cpp`. Each service returns an integer."""

    def __init__(self) -> None:
        # The extensions, by the keys of their sources and by the paths of their libraries.
        self.clients: dict[str | Path, Client] = {}
        self._allocations: dict[int, torch.Tensor] = {}
        self._foreign_call = _ForeignCall()
        self._executors = Executors()
        self._graph_in_capture: graphs.NPUGraph | None = None
        self._graphs: dict[int, graphs.NPUGraph] = {}

    def serve(self, service: str, *arguments: object) -> int:
        __tracebackhide__ = True
        call = self._foreign_call
        if call.error is not None and service in ("launch", "replay"):
            return 0
        try:
            return int(getattr(self, service)(*arguments) or 0)
        except BaseException as error:
            if not call.is_running:
                raise
            call.error = call.error or error
            return 0

    @contextlib.contextmanager
    def foreign_call(self) -> Iterator[None]:
        """Surrounds a call through ctypes, and raises its first error afterwards. Launches after that are skipped."""
        __tracebackhide__ = True
        call = self._foreign_call
        call.is_running = True
        try:
            yield
        finally:
            error = call.error
            call.is_running = False
            call.error = None
        if error is not None:
            raise error

    def launch(self, unit: str, kernel: str, blocks: int, arguments: list[HostArgument]) -> None:
        __tracebackhide__ = True
        if not unit:
            self._refuse(Unsupported("`<<<>>>` launches a function that is not a __global__ one of these sources"))
        self.clients[unit].launch(unit, kernel, blocks, arguments)

    def allocate(self, size: int) -> int:
        active_session()
        tensor = torch.empty(size, dtype=torch.uint8, device="npu")
        self._allocations[tensor.data_ptr()] = tensor
        return tensor.data_ptr()

    def free(self, address: int) -> bool:
        return self._allocations.pop(address, None) is not None

    def wait(self, call: str) -> None:
        __tracebackhide__ = True
        graphs.note_host_wait(call)

    def copy(self, target: int, source: int, size: int, is_from_host: bool) -> None:
        """Copies in the order of the stream, so during a capture the copy is part of the graph."""
        kept = (backend.tensor_at(target), backend.tensor_at(source))
        data = ctypes.string_at(source, size) if is_from_host else source

        def work(kept: object = kept) -> None:
            ctypes.memmove(target, data, size)

        if not graphs.defer(work):
            work()

    def aclnn_function(self, name: str) -> int:
        """Returns the address of one of aclnn's functions, or 0 if there is none."""
        __tracebackhide__ = True
        return ENTRIES.address_of(name)

    def aclnn_step(self, step: bytes) -> int:
        __tracebackhide__ = True
        return ctypes.addressof(self._executors.do(step))

    def recent_error(self) -> int:
        return ctypes.addressof(self._executors.take_recent_error())

    def is_capturing(self) -> bool:
        return graphs.is_current_stream_capturing()

    def begin_capture(self) -> bool:
        if graphs.is_current_stream_capturing():
            return False
        graph = graphs.NPUGraph()
        graph.capture_begin()
        self._graph_in_capture = graph
        return True

    def end_capture(self) -> int:
        """Returns the handle of the new graph, or 0 if host code has begun no capture."""
        graph = self._graph_in_capture
        if graph is None:
            return 0
        self._graph_in_capture = None
        graph.capture_end()
        self._graphs[id(graph)] = graph
        return id(graph)

    def replay(self, handle: int) -> bool:
        __tracebackhide__ = True
        if handle not in self._graphs:
            return False
        self._graphs[handle].replay()
        return True

    def destroy_graph(self, handle: int) -> bool:
        return self._graphs.pop(handle, None) is not None

    def stand_in_for(self, library: str) -> None:
        note_stand_in(library)

    def cube_cores(self) -> int:
        return _chip().cube_cores

    def soc_name(self) -> int:
        return ctypes.addressof(_c_string(_chip().name))

    def missing(self, symbol: str, address: int) -> None:
        """Reports a call of a function that nothing defines. `address` is in the library that made the call."""
        __tracebackhide__ = True
        library = library_at(address)
        assert library is not None
        function = demangled(symbol)
        client = self.clients.get(library[0])
        self._refuse(client.why_missing(function) if client else Unsupported(f"the simulator lacks `{function}`"))

    def _refuse(self, gap: Unsupported) -> None:
        __tracebackhide__ = True
        with active_session().watching():
            raise gap


@functools.cache
def services() -> Services:
    """Returns the one instance, after connecting the bridge to it."""
    instance = Services()
    ctypes.PyDLL(str(build_bridge())).ascend_sim_connect(ctypes.py_object(instance))
    return instance
