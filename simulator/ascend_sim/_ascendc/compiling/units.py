"""Preprocesses a source. What comes out is cached by the content of the source and its headers."""

import functools
import hashlib
import os
import re
import subprocess
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from msgspec import Struct

from ascend_sim._ascendc.compiling import artifacts
from ascend_sim._ascendc.compiling.compiler import ROOT, require_compiler
from ascend_sim._ascendc.compiling.diagnostics import CompileError
from ascend_sim._ascendc.compiling.generated_headers import add_launch_header
from ascend_sim._ascendc.compiling.rewriting import Definition, Rewriter
from ascend_sim._ascendc.compiling.scanning import UsersPart, unescaped
from ascend_sim._session import cache

# `-w` would leave on the warnings that a new clang takes as errors, and that the vendor's older clang does not.
COMMON_FLAGS = ("-std=c++17", "-fPIC", "-Wno-everything", "-fno-strict-aliasing", "-ffp-contract=off")
# A source that needs torch is preprocessed after this header. The text up to its end is compiled only once.
_TORCH_HEADER = "host/precompiled_torch.h"
_END_OF_TORCH = "struct ascend_sim_end_of_torch;\n"
_MENTION_OF_TORCH = re.compile(r"/torch/include/(ATen|c10|torch)/")
# A line marker ends with 3 if the file is a system header.
_ENTERED_FILE = re.compile(r'# 1 "([^<].*)"(?: 1)?\n')
_CUBE_CALL = re.compile(r"\b(Mmad\w*|mad|LoadData\w*|Fixpipe|Gemm|Matmul\w*|load_cbuf_to_c\w+|CrossCore\w+)\b")


class Unit(Struct, frozen=True):
    """A preprocessed source."""

    # The names of the cached texts: that of torch's headers, if the source needs them, and the rest.
    torch_text: str | None
    text: str
    definitions: list[Definition]
    mentions_cube_calls: bool


@dataclass
class Preprocessor:
    """Preprocesses the sources of one build. It reads each header once, so make a new one to see later edits."""

    _hashes: dict[str, str | None] = field(default_factory=dict)

    def unit(self, source: Path, flags: Sequence[str], *, is_for_host: bool = False) -> Unit:
        """Returns the preprocessed source. The compiler does not run if no file has changed since it last did."""
        key = cache.digest(require_compiler().description, _version_of_rewriting(), str(source), flags, is_for_host)
        files = cache.read(cache.digest(key, ROOT), list[str])
        unit = files and cache.read(self._key_with_content(key, files), Unit)
        if unit and all(_text_path(name).exists() for name in (unit.text, unit.torch_text) if name):
            return unit
        started = time.time()
        text = _preprocess(source, flags)
        files = sorted({unescaped(file) for file in _ENTERED_FILE.findall(text)})
        unit = _store(text, is_for_host)
        watched = [*files, *_possible_shadows(files, source, flags)]
        key_with_content = Preprocessor()._key_with_content(key, watched)
        # A file that was saved meanwhile may not be what the compiler read.
        if all(os.path.isfile(ROOT / file) and os.path.getmtime(ROOT / file) < started for file in files):
            cache.write(key_with_content, unit)
            cache.write(cache.digest(key, ROOT), watched)
        return unit

    def _key_with_content(self, key: str, files: list[str]) -> str:
        return cache.digest(key, [(file, self._hash(file)) for file in files])

    def _hash(self, file: str) -> str | None:
        if file not in self._hashes:
            try:
                self._hashes[file] = hashlib.sha256((ROOT / file).read_bytes()).hexdigest()
            except OSError:
                self._hashes[file] = None
        return self._hashes[file]


def _possible_shadows(files: Sequence[str], source: Path, flags: Sequence[str]) -> list[str]:
    """Lists the paths at which a new header would be found in place of one of these files."""
    folders = [str(source.parent), *(flag.removeprefix("-I") for flag in flags if flag.startswith("-I/"))]
    shadows = set()
    for position, folder in enumerate(folders):
        names = [file.removeprefix(folder) for file in files if file.startswith(f"{folder}/")]
        shadows |= {earlier + name for earlier in folders[:position] for name in names}
    return sorted(shadows)


@functools.cache
def _version_of_rewriting() -> str:
    """Changes with our code that rewrites, and with the names of our headers, since a new one may hide another."""
    names = ("rewriting.py", "scanning.py", "sides.py", "units.py")
    headers = sorted(str(file.relative_to(ROOT)) for file in ROOT.glob("**/include/**/*.h"))
    return cache.digest(headers, *(Path(__file__).with_name(name).read_bytes() for name in names))


@functools.cache
def torch_standard() -> str:
    """Returns the flag for the oldest C++ that torch's headers accept."""
    header = Path(torch.__file__).parent / "include/ATen/ATen.h"
    return "-std=c++20" if b"__cplusplus < 202002L" in header.read_bytes() else "-std=c++17"


def _preprocess(source: Path, flags: Sequence[str]) -> str:
    """Runs the preprocessor. If the source turns out to need torch, runs it again with torch's headers first."""
    result = _run_preprocessor(source, flags)
    if _MENTION_OF_TORCH.search(result.stdout):
        result = _run_preprocessor(source, [torch_standard(), "-include", _TORCH_HEADER, *flags])
    if result.returncode:
        raise CompileError(result.stderr)
    return result.stdout


def _run_preprocessor(source: Path, flags: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """Runs the preprocessor, and again each time that it asks for a header which we can generate."""
    previous_errors = None
    while True:
        result = require_compiler().run([*COMMON_FLAGS, *flags, "-E", "-x", "c++", source])
        if result.stderr == previous_errors or not add_launch_header(result.stderr):
            return result
        previous_errors = result.stderr


def _store(text: str, is_for_host: bool) -> Unit:
    """Rewrites a preprocessed text, and puts it in the cache."""
    torch_text, _, rest = text.rpartition(_END_OF_TORCH)
    # The markers would make the text depend on the source's name, and leave a header open at its end.
    torch_text = _without_nesting(torch_text[torch_text.find(f'{_TORCH_HEADER}" 1') :].partition("\n")[2])
    part = UsersPart(_without_nesting(rest))
    rewriter = Rewriter(part.text, is_for_host=is_for_host)
    rewritten = rewriter.rewritten()
    return Unit(
        torch_text=_store_text(torch_text) if torch_text else None,
        text=_store_text(part.whole_with(rewritten)),
        definitions=rewriter.definitions,
        mentions_cube_calls=bool(rewriter.definitions) and bool(_CUBE_CALL.search(rewritten)),
    )


def _without_nesting(text: str) -> str:
    """Takes out of the line markers which file includes which, so that the text can be cut anywhere."""
    return re.sub(r'(\n# \d+ ".*") [12]\b', r"\1", f"\n{text}")[1:]


def _text_path(name: str) -> Path:
    return artifacts.path_of(".ii.z", name)


def _store_text(text: str) -> str:
    data = text.encode(errors="surrogateescape")
    name = hashlib.sha256(data).hexdigest()
    artifacts.make_once(_text_path(name), lambda path: path.write_bytes(zlib.compress(data, 1)))
    return name


def read_text(name: str) -> str:
    return zlib.decompress(_text_path(name).read_bytes()).decode(errors="surrogateescape")
