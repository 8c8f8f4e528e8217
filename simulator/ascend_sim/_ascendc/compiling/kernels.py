"""Compiles the kernels of one source for the cores. A variant of a template is compiled when it is first launched."""

import contextlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from ascend_sim._ascendc.compiling import artifacts
from ascend_sim._ascendc.compiling.diagnostics import CompileError
from ascend_sim._ascendc.compiling.linking import link, torch_libraries
from ascend_sim._ascendc.compiling.objects import compile_unit, object_path
from ascend_sim._ascendc.compiling.recipe import Recipe, Side
from ascend_sim._ascendc.compiling.rewriting import WANTED, Definition
from ascend_sim._ascendc.compiling.runtime import build_runtime
from ascend_sim._ascendc.compiling.units import Preprocessor, Unit

# Kernels are not optimised, so that every access and every line of the source is still there.
# The sanitizers' hooks are the machine's own: see runtime/launch.h.
_FLAGS = (
    "-O0",
    "-gline-tables-only",
    "-gdwarf-4",
    "-fdebug-compilation-dir=.",
    "-fno-omit-frame-pointer",
    "-fno-strict-return",
    "-fwrapv",
    "-ffunction-sections",
    "-fdata-sections",
    "-fvisibility=hidden",
    "-ftrivial-auto-var-init=pattern",
    "-fsanitize=thread",
    "-fno-sanitize-thread-func-entry-exit",
    "-fno-sanitize-thread-atomics",
    # Without this, `*pointer += 1` would show only its write.
    *("-mllvm", "-tsan-instrument-read-before-write"),
    "-fsanitize-coverage=bb,no-prune,trace-pc-guard,pc-table,trace-cmp",
)
# The library gives the start and the end of its list of kernels. All that they do not reach is left out of it.
_EXPORTS = """
extern const char first_kernel[] __asm__("__start_ascend_sim_kernels") __attribute__((weak));
extern const char last_kernel[] __asm__("__stop_ascend_sim_kernels") __attribute__((weak));
extern "C" __attribute__((visibility("default")))
const char* const ascend_sim_kernel_list[] = {first_kernel, last_kernel};
"""
_LINKER_FLAGS = ("-Wl,--gc-sections,-z,start-stop-gc,-z,muldefs", "-Wl,--version-script=include/ascendc/entry.exports")
# This is ascend_sim::unsupported(const char*, ...).
_STAND_IN = 'unsigned long on_missing(const char*, ...) __asm__("_ZN10ascend_sim11unsupportedEPKcz");'
_FUNCTION_FOR_OTHER_SOURCES = re.compile(rb"^(extern\s+)?__aicore__\s+(?!inline|static|__forceinline__)\w", re.M)
# In place of a signature, this asks for the kernels that are not templates.
PLAIN_KERNELS = ""
# This asks for every variant of every template.
ALL_VARIANTS = "*"


def _prelude(wanted: str) -> str:
    return f"#define {WANTED} {json.dumps(wanted, ensure_ascii=False)}\n{_EXPORTS}"


@dataclass(frozen=True)
class Binary:
    """Kernels that were compiled for one kind of core."""

    unit: Unit
    object_file: Path
    library: Path


class KernelSource:
    """One source, as the two kinds of core see it. Its methods raise `CompileError`."""

    def __init__(self, recipe: Recipe, path: Path, preprocessor: Preprocessor) -> None:
        self.recipe = recipe
        self.path = path
        self._preprocessor = preprocessor
        self._units: dict[Side, Unit] = {}

    def unit(self, side: Side) -> Unit:
        if side not in self._units:
            self._units[side] = self._preprocessor.unit(self.path, self.recipe.flags(side))
        return self._units[side]

    def definitions(self) -> list[Definition]:
        """Returns the kernels that the source has for either kind of core."""
        return self.unit("vector").definitions + self.unit("cube").definitions

    def sides(self) -> list[Side]:
        """Returns the kinds of core that any of the source's kernels may need."""
        sides: list[Side] = []
        cube = self.unit("cube")
        for definition in cube.definitions:
            if any(cubes for cubes, _ in definition.cores) or (not definition.cores and cube.mentions_cube_calls):
                sides = ["cube"]
        for definition in self.unit("vector").definitions:
            if not definition.cores or any(vectors for _, vectors in definition.cores):
                return ["vector", *sides]
        return sides

    def is_compiled(self, wanted: str) -> bool:
        with artifacts.compiling():
            return all(object_path(self.unit(side), _FLAGS, _prelude(wanted)).exists() for side in self.sides())

    def compile(self, wanted: str) -> dict[Side, Binary]:
        """Compiles the variant with this signature, or else `PLAIN_KERNELS` or `ALL_VARIANTS`."""
        runtime = build_runtime()

        def compile_side(side: Side) -> Binary:
            unit = self.unit(side)
            object_file = compile_unit(unit, _FLAGS, _prelude(wanted))
            libraries: list[str | Path] = [runtime, *(torch_libraries() if unit.torch_text else [])]
            inputs = [*_LINKER_FLAGS, object_file, *self._device_functions(side), *libraries]
            return Binary(unit, object_file, link(inputs, _STAND_IN))

        with artifacts.compiling():
            sides = self.sides()
        return dict(zip(sides, artifacts.in_parallel(compile_side, sides, f"the kernels of {self.path.name}")))

    def _device_functions(self, side: Side) -> list[Path]:
        """Compiles the other sources that have no kernel, but have functions for kernels to call."""
        # A kernel's kind would be inferred from its own source alone, and could be wrong.
        if not all(definition.cores for definition in self.unit(side).definitions):
            return []
        objects = []
        for path in self.recipe.sources:
            text = path.read_bytes()
            if path != self.path and b"__global__" not in text and _FUNCTION_FOR_OTHER_SOURCES.search(text):
                # The functions of a source that does not compile are missing, which matters only if they are called.
                with contextlib.suppress(CompileError):
                    objects.append(compile_unit(self._preprocessor.unit(path, self.recipe.flags(side)), _FLAGS))
        return objects
