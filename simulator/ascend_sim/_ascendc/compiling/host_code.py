"""Compiles the host code of an extension, and links it. Its kernels are compiled later, when they are launched."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ascend_sim._ascendc.compiling import artifacts
from ascend_sim._ascendc.compiling.diagnostics import CompileError
from ascend_sim._ascendc.compiling.linking import link, torch_libraries
from ascend_sim._ascendc.compiling.objects import HOST_FLAGS, compile_unit
from ascend_sim._ascendc.compiling.recipe import Recipe, torch_flags
from ascend_sim._ascendc.compiling.rewriting import UNIT
from ascend_sim._ascendc.compiling.units import Preprocessor, Unit
from ascend_sim._session import cache
from ascend_sim._session.findings import SetupError, Unsupported

# An extension cannot be loaded without the sources that have one of these.
_ENTRY_POINT = re.compile(rb"TORCH_LIBRARY|PYBIND11_MODULE|PyInit_|\bmain\s*\(")
STAND_IN = """
unsigned long ascend_sim_missing(const char*, const void*);
static unsigned long on_missing(const char* symbol) { return ascend_sim_missing(symbol, symbol); }
"""


@dataclass(frozen=True)
class HostSource:
    """One source of an extension, as the host sees it."""

    recipe: Recipe
    path: Path
    unit: Unit | None = None
    object_file: Path | None = None
    # Why the source is left out, if the simulator lacks something that it needs.
    gap: Unsupported | None = None

    @property
    def key(self) -> str:
        """The name under which the source's launches reach Python."""
        recipe = self.recipe
        return cache.digest(self.path, recipe.include_dirs, recipe.defines, recipe.auto_sync)[:16]


@functools.cache
def build_bridge() -> Path:
    """Returns the library through which host code reaches Python."""

    def compile_source(source: Path) -> Path:
        flags = ["-Iinclude", "-Ihost/include", *torch_flags()]
        return compile_unit(Preprocessor().unit(source, flags), HOST_FLAGS)

    try:
        return link(artifacts.in_parallel(compile_source, [Path("host/bridge.cpp")], "the simulator's part of ACL"))
    except CompileError as error:
        raise SetupError(f"host code needs the headers of Python and torch, which do not compile:\n{error}") from None


def compile_host_code(name: str, recipes: Sequence[Recipe], preprocessor: Preprocessor) -> list[HostSource]:
    """Compiles every source. Raises `KernelFault` for a mistake, and `Unsupported` for a gap that stops the loading."""

    def compile_source(source: HostSource) -> HostSource:
        try:
            unit = preprocessor.unit(source.path, source.recipe.flags("host"), is_for_host=True)
            object_file = compile_unit(unit, HOST_FLAGS, f'#define {UNIT} "{source.key}"')
        except CompileError as error:
            explained = error.explained()
            if not isinstance(explained, Unsupported) or _ENTRY_POINT.search(source.path.read_bytes()):
                raise explained from None
            return HostSource(source.recipe, source.path, gap=explained)
        return HostSource(source.recipe, source.path, unit, object_file)

    sources = [HostSource(recipe, path) for recipe in recipes for path in recipe.sources]
    return artifacts.in_parallel(compile_source, sources, f"the host code of {name}")


def link_host_code(sources: Sequence[HostSource]) -> Path:
    inputs: list[str | Path] = [source.object_file for source in sources if source.object_file]
    inputs += [build_bridge(), "-Wl,--wrap=dlopen,--wrap=dlsym,--wrap=dlclose"]
    if any(source.unit and source.unit.torch_text for source in sources):
        inputs += torch_libraries()
    with artifacts.compiling():
        return link(inputs, STAND_IN)
