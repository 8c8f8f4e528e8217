"""The kernels of one source, compiled and loaded when they are first needed."""

import contextlib
from dataclasses import dataclass

from ascend_sim._ascendc.compiling import artifacts
from ascend_sim._ascendc.compiling.call_graph import infer_cores
from ascend_sim._ascendc.compiling.diagnostics import CompileError
from ascend_sim._ascendc.compiling.kernels import ALL_VARIANTS, PLAIN_KERNELS, KernelSource
from ascend_sim._ascendc.compiling.recipe import Recipe, Side
from ascend_sim._ascendc.compiling.rewriting import Definition
from ascend_sim._ascendc.launching.libraries import Entry, KernelLibrary, Type
from ascend_sim._session.findings import KernelFault, Location, Unsupported


@dataclass(frozen=True)
class Kernel:
    """A kernel that is ready to launch."""

    recipe: Recipe
    definition: Definition
    parameters: list[Type]
    cubes_per_block: int
    vectors_per_block: int
    entries: dict[Side, Entry]

    @property
    def location(self) -> Location:
        return Location(self.definition.file, self.definition.line)


class Program:
    """Gives the kernels of one source. Its methods raise `KernelFault` or `Unsupported` if that does not compile."""

    def __init__(self, source: KernelSource) -> None:
        self.source = source
        self._libraries: dict[str, dict[Side, KernelLibrary]] = {}
        self._kernels: dict[str, Kernel] = {}

    def libraries(self, wanted: str) -> dict[Side, KernelLibrary]:
        """Returns the libraries that hold the variant with this signature, or else the `PLAIN_KERNELS`."""
        if wanted not in self._libraries:
            try:
                binaries = self.source.compile(wanted)
            except CompileError as error:
                raise error.explained() from None
            recipe = self.source.recipe
            self._libraries[wanted] = {side: KernelLibrary(binary, recipe) for side, binary in binaries.items()}
        return self._libraries[wanted]

    def signatures_of(self, name: str) -> list[str]:
        """Returns the signature of each kernel that has this name and is not a template."""
        signatures = set()
        for library in self.libraries(PLAIN_KERNELS).values():
            signatures |= {signature for signature, entry in library.entries.items() if entry.definition.name == name}
        return sorted(signatures)

    def kernel(self, signature: str) -> Kernel:
        if signature not in self._kernels:
            # The signature of a template ends with its arguments, in brackets.
            libraries = self._with_variant(signature) if signature.endswith("]") else self.libraries(PLAIN_KERNELS)
            entries = {side: each.entries[signature] for side, each in libraries.items() if signature in each.entries}
            if not entries:
                raise Unsupported(f"the host launches `{signature}`, but no core has a kernel with that signature")
            with artifacts.compiling():
                self._kernels[signature] = self._assemble(entries)
        return self._kernels[signature]

    def _with_variant(self, signature: str) -> dict[Side, KernelLibrary]:
        """Compiles a source's first variant alone, and then the rest together, since parsing takes most of the time."""
        has_a_variant = any(wanted != PLAIN_KERNELS for wanted in self._libraries)
        # A variant that does not compile matters only if it is launched.
        with contextlib.suppress(CompileError, KernelFault, Unsupported):
            if has_a_variant or self.source.is_compiled(ALL_VARIANTS):
                return self.libraries(ALL_VARIANTS)
        return self.libraries(signature)

    def _assemble(self, entries: dict[Side, Entry]) -> Kernel:
        first = next(iter(entries.values()))
        definition = first.definition
        location = Location(definition.file, definition.line)
        if len(definition.cores) > 1:
            raise Unsupported("the simulator does not have kernels whose kind depends on the tiling key", location)
        cubes, vectors = definition.cores[0] if definition.cores else _inferred_cores(entries)
        needs: dict[Side, int] = {"cube": cubes, "vector": vectors}
        for side, count in needs.items():
            if count and side not in entries:
                raise Unsupported(f"`{definition.name}` needs a {side} core, but is not defined for one", location)
        used = {side: entry for side, entry in entries.items() if needs[side]}
        return Kernel(self.source.recipe, definition, first.parameters, cubes, vectors, used)


def _inferred_cores(entries: dict[Side, Entry]) -> tuple[int, int]:
    if "cube" not in entries:
        return 0, 1
    if "vector" not in entries:
        return 1, 0
    return infer_cores(entries["cube"].families_of_calls(), entries["vector"].families_of_calls())
