"""Loads an implementation with other texts in the place of some of its files. The files themselves stay as they are."""

import hashlib
import importlib
import os
import sys
from collections.abc import Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

_HERE = Path(__file__).resolve()
_LOADER = """import runpy

load = runpy.run_path({overlay!r})["load"]
function = load({implementation!r}, {replacements!r}, {switched_on!r})
"""


def _store(folder: Path, name: str, text: str) -> Path:
    """Writes a file whose path follows from its text, so that the simulator's caches stay right."""
    path = folder / hashlib.sha256(text.encode()).hexdigest()[:16] / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    return path


def write_loader(implementation: str, sources: Mapping[Path, str], folder: Path, switched_on: str | None = None) -> str:
    """Gives FILE.py:NAME for the implementation with these sources."""
    replacements = {str(file): str(_store(folder, file.name, text)) for file, text in sources.items()}
    text = _LOADER.format(
        overlay=str(_HERE), implementation=implementation, replacements=replacements, switched_on=switched_on
    )
    return f"{_store(folder, 'mutant_loader.py', text)}:function"


def _replace_in_python(replacements: Mapping[str, str]) -> None:
    get_code = SourceFileLoader.get_code

    def get_replaced_code(loader: SourceFileLoader, name: str) -> Any:
        if other := replacements.get(os.path.realpath(loader.path)):
            return compile(Path(other).read_bytes(), other, "exec")
        return get_code(loader, name)

    SourceFileLoader.get_code = get_replaced_code


def _replace_in_ascend_c(replacements: Mapping[str, str]) -> None:
    from ascend_sim._ascendc.compiling.recipe import Recipe, Side

    flags = Recipe.flags
    added = ["-include", str(_HERE.with_name("switch.h"))]
    for file, other in sorted(replacements.items()):
        added += ["-Xclang", "-remap-file", "-Xclang", f"{file};{other}"]

    def flags_with_replacements(recipe: Recipe, side: Side) -> list[str]:
        return flags(recipe, side) if side == "host" else [*flags(recipe, side), *added]

    Recipe.flags = flags_with_replacements


def load(implementation: str, replacements: Mapping[str, str], switched_on: str | None) -> Any:
    """Imports FILE.py:NAME or MODULE:NAME. The replacements last as long as this process."""
    os.environ["ASCEND_MUTANT"] = switched_on or "-1"
    if any(file.endswith(".py") for file in replacements):
        _replace_in_python(replacements)
    elif replacements:
        _replace_in_ascend_c(replacements)
    source, _, name = implementation.rpartition(":")
    if source.endswith(".py"):
        sys.path.insert(0, str(Path(source).parent))
        source = Path(source).stem
    return getattr(importlib.import_module(source), name)
