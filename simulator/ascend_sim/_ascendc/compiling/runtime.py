"""Builds the checked machine, which all kernels of a process share."""

import functools
import platform
from pathlib import Path

import torch

from ascend_sim._ascendc.compiling import artifacts
from ascend_sim._ascendc.compiling.compiler import ROOT
from ascend_sim._ascendc.compiling.diagnostics import CompileError
from ascend_sim._ascendc.compiling.linking import link
from ascend_sim._ascendc.compiling.objects import compile_unit
from ascend_sim._ascendc.compiling.units import Preprocessor
from ascend_sim._session.findings import SetupError

_X86_LEVELS = {"AVX2": "-march=x86-64-v3", "AVX512": "-march=x86-64-v4"}


def _processor_flags() -> list[str]:
    """Names the instructions that this processor has. `-march=native` would hide them from the cache's key."""
    level = _X86_LEVELS.get(torch.backends.cpu.get_cpu_capability())
    return [level] if level and platform.machine() == "x86_64" else []


@functools.cache
def build_runtime() -> Path:
    """Returns the machine's shared library."""
    preprocessor = Preprocessor()
    flags = ["-O2", "-fno-omit-frame-pointer", *_processor_flags()]

    def compile_source(source: Path) -> Path:
        return compile_unit(preprocessor.unit(source.relative_to(ROOT), [*flags, "-Iinclude", "-Iruntime"]), flags)

    # Each of these includes the files of the folder with its name.
    sources = sorted(ROOT.glob("runtime/*.cpp"))
    try:
        objects = artifacts.in_parallel(compile_source, sources, "the Ascend C machine")
    except CompileError as error:
        raise SetupError(f"the Ascend C machine does not compile here:\n{error}") from None
    with artifacts.compiling():
        return link(objects)
