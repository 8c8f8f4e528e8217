"""The kernels of one source, for Python to launch."""

import contextlib
import difflib
import functools
from collections.abc import Callable

from ascend_sim._ascendc.compiling import artifacts
from ascend_sim._ascendc.compiling.diagnostics import CompileError
from ascend_sim._ascendc.compiling.kernels import PLAIN_KERNELS, KernelSource
from ascend_sim._ascendc.compiling.recipe import Recipe
from ascend_sim._ascendc.compiling.units import Preprocessor
from ascend_sim._ascendc.launching.launch import launch, watching
from ascend_sim._ascendc.launching.programs import Kernel, Program
from ascend_sim._session.findings import Unsupported


class KernelFunction:
    """A `__global__` function. `function[blocks](*arguments)` launches it."""

    def __init__(self, program: Program, name: str) -> None:
        self._program = program
        self.__name__ = name

    def __repr__(self) -> str:
        return f"<Ascend C kernel {self.__name__} of {self._program.source.path}>"

    def __getitem__(self, blocks: int) -> Callable[..., None]:
        return functools.partial(self._launch, blocks)

    def __call__(self, *arguments: object) -> None:
        raise TypeError(f"give the number of blocks to launch, as in {self.__name__}[8](...)")

    def _launch(self, blocks: int, *arguments: object) -> None:
        __tracebackhide__ = True
        launch(self._kernel, blocks, lambda kernel: arguments)

    def _kernel(self) -> Kernel:
        signatures = self._program.signatures_of(self.__name__)
        if len(signatures) != 1:
            raise TypeError(
                f"`{self.__name__}` is a template or has overloads, so Python cannot choose what to launch. "
                "Add a plain __global__ function for it, or launch it from host code with load_extension."
            )
        return self._program.kernel(signatures[0])


class Kernels:
    """The `__global__` functions of one source, as attributes."""

    def __init__(self, recipe: Recipe) -> None:
        self._program = Program(KernelSource(recipe, recipe.sources[0], Preprocessor()))
        # A gap of the simulator is reported by each launch, so that a module which loads kernels can be imported.
        with watching(), contextlib.suppress(Unsupported):
            self._program.libraries(PLAIN_KERNELS)

    def __dir__(self) -> list[str]:
        source = self._program.source
        with artifacts.compiling():
            try:
                return sorted({each.name for each in source.definitions()})
            except CompileError:
                return []

    def __getattr__(self, name: str) -> KernelFunction:
        if name.startswith("__") or name == "_program":
            raise AttributeError(name)
        names = dir(self)
        if name not in names and (names or self._compiles()):
            close = difflib.get_close_matches(name, names, n=1)
            advice = f"Did you mean `{close[0]}`?" if close else f"It has: {', '.join(names) or 'none'}."
            raise AttributeError(f"{self._program.source.path} has no __global__ function `{name}`. {advice}")
        function = vars(self)[name] = KernelFunction(self._program, name)
        return function

    def _compiles(self) -> bool:
        try:
            self._program.libraries(PLAIN_KERNELS)
        except Unsupported:
            return False
        return True
