"""Compiles a preprocessed source. The object file, or the compiler's refusal, is cached by the source's text."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ascend_sim._ascendc.compiling import artifacts
from ascend_sim._ascendc.compiling.compiler import require_compiler
from ascend_sim._ascendc.compiling.diagnostics import CompileError
from ascend_sim._ascendc.compiling.leniency import adapted
from ascend_sim._ascendc.compiling.units import COMMON_FLAGS, Unit, read_text, torch_standard

HOST_FLAGS = ("-O0", "-fwrapv")
# One precompiled header serves the host and the cores. Their flags differ only in how code is generated.
_ANY_FLAGS = ("-Xclang", "-fno-validate-pch")


def object_path(unit: Unit, flags: Sequence[str], prelude: str) -> Path:
    return artifacts.path_of(".o", unit.torch_text, unit.text, COMMON_FLAGS, flags, prelude)


def compile_unit(unit: Unit, flags: Sequence[str], prelude: str = "") -> Path:
    """Returns the object file of a unit, with `prelude` before its text. Raises `CompileError`, which is cached too."""
    path = object_path(unit, flags, prelude)
    # With another leniency, the same text may compile.
    refusal = artifacts.path_of(".errors", path.name, Path(__file__).with_name("leniency.py").read_bytes())

    def make(output: Path) -> None:
        if refusal.exists():
            raise CompileError(refusal.read_text(encoding="utf-8", errors="surrogateescape"))
        precompiled: list[str | Path] = (
            [torch_standard(), "-include-pch", _precompile(unit.torch_text), *_ANY_FLAGS] if unit.torch_text else []
        )
        arguments: list[str | Path] = [
            *COMMON_FLAGS,
            *flags,
            *precompiled,
            "-ferror-limit=4",
            "-undef",
            "-c",
            "-o",
            output,
        ]
        result = _compile_text(arguments, f"{prelude}\n{read_text(unit.text)}")
        if re.search(r"\d errors? generated", result.stderr):
            artifacts.make_once(refusal, lambda file: file.write_text(result.stderr, "utf-8", "surrogateescape"))
        if result.returncode:
            raise CompileError(result.stderr)

    return artifacts.make_once(path, make)


def _compile_text(arguments: Sequence[str | Path], text: str) -> subprocess.CompletedProcess[str]:
    """Runs the compiler, and again for as long as it refuses something that the vendor's compiler accepts."""
    while True:
        result = require_compiler().run([*arguments, "-x", "c++", "-"], text)
        refused_text = text
        text = adapted(text, result.stderr)
        if text == refused_text:
            return result


def _precompile(torch_text: str) -> Path:
    """Returns torch's headers in the compiler's own form, which all sources share."""

    def make(output: Path) -> None:
        header = artifacts.path_of(".h", torch_text)
        artifacts.make_once(header, lambda file: file.write_text(read_text(torch_text), "utf-8", "surrogateescape"))
        options = [torch_standard(), "-undef", "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"]
        result = require_compiler().run(
            [*COMMON_FLAGS, *HOST_FLAGS, *options, "-x", "c++-header", header, "-o", output]
        )
        if result.returncode:
            raise CompileError(result.stderr)

    return artifacts.make_once(artifacts.path_of(".pch", torch_text, COMMON_FLAGS, HOST_FLAGS), make)
