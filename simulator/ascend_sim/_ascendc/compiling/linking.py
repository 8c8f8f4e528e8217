"""Links object files into a shared library."""

import re
from collections.abc import Sequence
from pathlib import Path

import torch

from ascend_sim._ascendc.compiling import artifacts
from ascend_sim._ascendc.compiling.compiler import require_compiler
from ascend_sim._session.findings import SetupError

_UNDEFINED = re.compile(r"undefined reference to `([\w.$]+)'|hidden symbol `([\w.$]+)' isn't defined")
# Python's own functions come from the interpreter that loads the library.
_OF_PYTHON = re.compile(r"_?Py[A-Z_]")


def link(inputs: Sequence[str | Path], stand_in: str | None = None) -> Path:
    """Returns the library that is made of the inputs, which are cached files and options of the linker.

    A function that nothing defines is no error, since it may never run. It gets a body that passes its own symbol to
    `on_missing`, which the C source `stand_in` declares.
    """

    def make(output: Path) -> None:
        arguments = ["-shared", "-Wl,-Bsymbolic", "-o", output, *inputs, "-lstdc++", "-lm"]
        strict = ["-Wl,-z,defs,--warn-unresolved-symbols,--no-demangle"]
        result = require_compiler().run([*arguments, *strict])
        symbols = {undefined or hidden for undefined, hidden in _UNDEFINED.findall(result.stderr)}
        missing = sorted(symbol for symbol in symbols if not _OF_PYTHON.match(symbol))
        if missing and stand_in:
            stand_ins = ["-fPIC", "-fno-omit-frame-pointer", "-x", "c", "-", "-x", "none"]
            result = require_compiler().run([*stand_ins, *arguments], _stand_ins(missing, stand_in))
        if result.returncode:
            raise SetupError(f"the linker failed:\n{result.stderr}")

    return artifacts.make_once(artifacts.path_of(".so", [str(each) for each in inputs], stand_in), make)


def _stand_ins(symbols: Sequence[str], stand_in: str) -> str:
    lines = [stand_in]
    for number, symbol in enumerate(symbols):
        lines.append(f'unsigned long missing_{number}(void) __asm__("{symbol}");')
        lines.append(f'unsigned long missing_{number}(void) {{ return on_missing("{symbol}"); }}')
    return "\n".join(lines)


def torch_libraries() -> list[str]:
    folder = Path(torch.__file__).parent / "lib"
    return [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lc10", "-ltorch_cpu", "-ltorch", "-ltorch_python"]
