"""Builds an operator's host code, and calls its inference and its tiling."""

import ctypes
import sys
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint32, c_uint64
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from ascend_sim._ascendc.compiling import artifacts
from ascend_sim._ascendc.compiling.diagnostics import CompileError
from ascend_sim._ascendc.compiling.generated_headers import generated_headers, operator_headers
from ascend_sim._ascendc.compiling.linking import link
from ascend_sim._ascendc.compiling.objects import compile_unit
from ascend_sim._ascendc.compiling.units import Preprocessor
from ascend_sim._ascendc.launching.debug_info import demangled, library_at, lines_of_chain
from ascend_sim._ascendc.operators.calls import Call, Refused
from ascend_sim._ascendc.operators.definition import Registry
from ascend_sim._ascendc.operators.folders import OperatorFolder
from ascend_sim._session.chips import Chip
from ascend_sim._session.findings import Finding, KernelFault, Location, Unsupported
from ascend_sim._session.session import Session

_Result = TypeVar("_Result")
# The sanitizers' hooks are in host/operator/guard.cpp.
_FLAGS = (
    "-O0",
    "-gline-tables-only",
    "-gdwarf-4",
    "-fdebug-compilation-dir=.",
    "-fno-omit-frame-pointer",
    "-fwrapv",
    "-ftrivial-auto-var-init=pattern",
    "-fsanitize=integer-divide-by-zero,array-bounds",
)
_STAND_IN = 'unsigned long on_missing(const char*) __asm__("ascend_sim_missing_on_host");'
# A tiling may write this much. Whether its data fits the kernel's struct is checked afterwards.
TILING_CAPACITY = 1 << 18
# Tiling data that is never set holds this byte. It makes a size or an offset wild.
# It is not 0xAA, since a kernel that reads that pattern is no longer checked for unset variables.
GARBAGE = b"\xab"
_MOST_REASONS = 4


class Tiling(Struct):
    """What a tiling function has set."""

    key: int
    blocks: int
    workspaces: list[int]
    data_size: int
    key_line: Location | None
    size_line: Location | None
    needs_atomic: bool
    data: bytes = b""


class _Fault(Struct):
    kind: str
    message: str
    frames: list[int]


class _Report(Struct):
    file: str
    line: int
    text: str


class _Answer(Struct, Generic[_Result]):
    result: _Result | None
    fault: _Fault | None
    reports: list[_Report]
    logged: str
    printed: str
    stand_ins: list[str]

    def own_words(self) -> str:
        """Returns the first reasons that the host code gave, which are the most exact."""
        reported = [report.text for report in self.reports]
        lines = [line.strip() for line in (*self.printed.splitlines(), *(reported or self.logged.splitlines()))]
        words = " ".join(list(dict.fromkeys(filter(None, lines)))[:_MOST_REASONS])
        return f"{words} ({self.reports[0].file}:{self.reports[0].line})" if reported else words


class _Sizes(ctypes.Structure):
    _fields_ = (("sizes", POINTER(c_int64)), ("rank", c_uint64))


class _TensorRequest(ctypes.Structure):
    _fields_ = (
        ("parameter", c_uint64),
        ("origin", _Sizes),
        ("storage", _Sizes),
        ("type", c_int32),
        ("format", c_int32),
        ("host_values", c_char_p),
    )


class _AttributeRequest(ctypes.Structure):
    _fields_ = (("value", c_char_p), ("count", c_int64))


class _Request(ctypes.Structure):
    """A call, as host/operator/calling.cpp declares it."""

    _fields_ = (
        ("type", c_char_p),
        ("input_count", c_uint64),
        ("output_count", c_uint64),
        ("tensors", POINTER(_TensorRequest)),
        ("tensor_count", c_uint64),
        ("attributes", POINTER(_AttributeRequest)),
        ("attribute_count", c_uint64),
        ("skips_absent", c_uint32),
        ("cube_cores", c_uint32),
        ("chip", c_char_p),
    )


def note_stand_in(library: str) -> None:
    """Says in the report that host code has used our tiling for one of the vendor's libraries."""
    if Session.active is not None:
        reason = f"the tiles that CANN would choose for {library}: the simulator's own tiling stood in for that library"
        Session.active.record.note_not_checked(reason)


def _sizes(shape: Sequence[int]) -> _Sizes:
    return _Sizes((c_int64 * len(shape))(*shape), len(shape))


def _request(operator: str, call: Call, chip: Chip) -> Any:
    tensors = []
    for parameter, operands in enumerate([*call.inputs, *call.outputs]):
        for each in operands:
            shapes = _sizes(each.shape), _sizes(each.storage_shape)
            tensors.append(_TensorRequest(parameter, *shapes, *each.form, each.host_values))
    # Code that reads a bool or a float as a wider type finds zeros after it.
    attributes = [_AttributeRequest(each.data + bytes(8), each.count) for each in call.attributes]
    request = _Request(
        type=operator.encode(),
        input_count=len(call.inputs),
        output_count=len(call.outputs),
        tensors=(_TensorRequest * len(tensors))(*tensors),
        tensor_count=len(tensors),
        attributes=(_AttributeRequest * len(attributes))(*attributes),
        attribute_count=len(attributes),
        skips_absent=call.skips_absent,
        cube_cores=chip.cube_cores,
        chip=chip.name.encode(),
    )
    return ctypes.byref(request)


def compile_for_host(source: Path, folder: OperatorFolder, preprocessor: Preprocessor, options: Sequence[str]) -> Path:
    """Returns the object file of one of a folder's host sources. Raises `CompileError`."""
    include_dirs = [operator_headers(), generated_headers(), folder.path / "op_host", *folder.recipe.include_dirs]
    flags = ["-Ihost/include", "-Iinclude", *(f"-I{each}" for each in include_dirs)]
    flags += [f"-D{define}" for define in folder.recipe.defines]
    return compile_unit(preprocessor.unit(source, flags, is_for_host=True), options)


def compile_own(source: Path, preprocessor: Preprocessor) -> Path:
    """Returns the object file of a source that is the simulator's own, or that it has generated."""
    return compile_unit(preprocessor.unit(source, ["-Ihost/include"]), ["-O0"])


class HostLibrary:
    """The host code of a folder. Its methods raise `Refused`, `KernelFault` or `Unsupported`."""

    def __init__(self, folder: OperatorFolder, preprocessor: Preprocessor) -> None:
        self._folder = folder
        # The sources that do not compile, and that may not be needed.
        self.left_out: list[Path] = []

        def compile_source(source: Path) -> Path | None:
            try:
                if not source.is_absolute():
                    return compile_own(source, preprocessor)
                return compile_for_host(source, folder, preprocessor, _FLAGS)
            except CompileError as error:
                if not folder.may_be_left_out(source):
                    raise error.explained() from None
            self.left_out.append(source)
            return None

        sources = [Path("host/operator.cpp"), *folder.recipe.sources]
        objects = artifacts.in_parallel(compile_source, sources, f"the host code of {folder.path.name}")
        with artifacts.compiling():
            self._path = link([each for each in objects if each], _STAND_IN)
        # This kind of library keeps Python's lock, so that only one thread at a time catches signals.
        self._library = ctypes.PyDLL(str(self._path))
        self.registry = self._ask("ascend_sim_describe", [], Registry, f"a definition in {folder.path}", 0)

    def infer_shapes(self, operator: str, call: Call, chip: Chip) -> list[list[int]]:
        """Returns the shape of each output that is present."""
        arguments = [_request(operator, call, chip)]
        return self._ask(
            "ascend_sim_infer_shapes", arguments, list[list[int]], f"the shape inference of {operator}", 561001
        )

    def infer_types(self, operator: str, call: Call, chip: Chip) -> list[int]:
        arguments = [_request(operator, call, chip)]
        return self._ask("ascend_sim_infer_types", arguments, list[int], f"the type inference of {operator}", 561001)

    def tile(self, operator: str, call: Call, chip: Chip) -> Tiling:
        # The second half takes what a faulty tiling writes past the end.
        data = ctypes.create_string_buffer(GARBAGE * 2 * TILING_CAPACITY)
        arguments = [_request(operator, call, chip), data, c_uint64(TILING_CAPACITY)]
        tiling = self._ask("ascend_sim_tile", arguments, Tiling, f"the tiling of {operator}", 561002)
        tiling.data = ctypes.string_at(data, min(tiling.data_size, TILING_CAPACITY))
        return tiling

    def _ask(self, name: str, arguments: list[Any], result_type: type[_Result], who: str, status: int) -> _Result:
        function = getattr(self._library, name)
        function.restype = c_char_p
        text = function(*arguments).decode(errors="replace")
        answer: _Answer[_Result] = msgspec.json.decode(text, type=_Answer[result_type])  # type: ignore[valid-type]
        for library in answer.stand_ins:
            note_stand_in(library)
        if answer.fault:
            raise self._error_of(answer.fault, who)
        if answer.result is None:
            raise Refused(f"{who} refuses this call: {answer.own_words() or 'it gives no reason'}", status)
        sys.stdout.write(answer.printed)
        return answer.result

    def _error_of(self, fault: _Fault, who: str) -> Exception:
        frames = [frame for frame in fault.frames if (found := library_at(frame)) and found[0] == self._path]
        lines = lines_of_chain(tuple(frames))
        location = lines[0] if lines else None
        if fault.kind == "missing":
            reason = f"{who} calls `{demangled(fault.message)}`, which is neither in its sources nor in the simulator"
            return Unsupported(f"{reason}. If your project defines it, add that file to `sources`", location)
        callers = f" This line is called from {', from '.join(map(str, lines[1:4]))}." if lines[1:] else ""
        message = f"on the host, {who} {fault.message}.{callers}"
        return KernelFault(Finding(kind=fault.kind, message=message, location=location))
