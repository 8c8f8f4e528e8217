"""What to build, and the compiler's flags that follow from it."""

import functools
import os
import re
import sysconfig
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch

from ascend_sim._ascendc.compiling.generated_headers import generated_headers, operator_headers

# A source is compiled once for each of these.
Side = Literal["host", "vector", "cube"]
StrPath = str | os.PathLike[str]

_ON_A_CORE = ("-D__CCE_AICORE__=220", "-D__NPU_ARCH__=2201")
_SIDE_DEFINES = {
    "host": ("-D__NPU_HOST__",),
    "vector": (*_ON_A_CORE, "-D__DAV_C220_VEC__", "-D__DAV_VEC__"),
    "cube": (*_ON_A_CORE, "-D__DAV_C220_CUBE__", "-D__DAV_CUBE__"),
}
_MACRO_NAME = re.compile(r"[A-Za-z_]\w*(\([\w\s,.]*\))?", re.ASCII)
_FOLDERS_OF_LIBRARIES = {"catlass", "third_party", "thirdparty", "3rdparty", "external", "site-packages"}


@dataclass(frozen=True)
class Recipe:
    """Sources, and the settings that they are compiled with."""

    sources: tuple[Path, ...]
    include_dirs: tuple[Path, ...]
    defines: tuple[str, ...]  # as NAME=VALUE
    auto_sync: bool

    @classmethod
    def checked(
        cls,
        sources: StrPath | Iterable[StrPath],
        include_dirs: StrPath | Iterable[StrPath],
        defines: Mapping[str, object] | None,
        auto_sync: bool,
    ) -> "Recipe":
        """Makes a recipe from a user's arguments. Raises an error that names the one that is wrong."""
        files = absolute_paths(sources)
        folders = absolute_paths(include_dirs)
        if not files:
            raise ValueError("there are no sources to compile")
        for file in files:
            if not file.is_file():
                raise FileNotFoundError(f"the source {file} is not a file")
        for folder in folders:
            if not folder.is_dir():
                raise FileNotFoundError(f"the include folder {folder} does not exist")
        macros = tuple(_define(name, value) for name, value in (defines or {}).items())
        return cls(files, folders, macros, bool(auto_sync))

    def flags(self, side: Side) -> list[str]:
        """Returns the preprocessor's flags. Our headers come first, so that those of an installed CANN are not used."""
        flags = [
            "-D__CCE__",
            *_SIDE_DEFINES[side],
            "-include",
            "include/ascendc/entry.h",
            "-Iinclude",
            "-Ihost/include",
        ]
        flags.append(f"-I{generated_headers()}")
        flags += [f"-I{folder}" for folder in self.include_dirs]
        # Some host code imitates an operator's tiling context. A project's own headers of these names come first.
        flags.append(f"-I{operator_headers()}")
        flags += [f"-D{define}" for define in self.defines]
        return [*flags, *torch_flags()]

    def is_users_file(self, file: str) -> bool:
        """Says whether a file is the user's own, and not part of a library such as catlass."""
        return any(_is_beside(Path(file), folder) for folder in {source.parent for source in self.sources})


def absolute_paths(paths: StrPath | Iterable[StrPath]) -> tuple[Path, ...]:
    listed = [paths] if isinstance(paths, (str, os.PathLike)) else paths
    return tuple(dict.fromkeys(Path(os.path.abspath(path)) for path in listed))


def _define(name: str, value: object) -> str:
    """Returns NAME=VALUE. None stands for a macro with no value, which the compiler sets to 1."""
    if not isinstance(name, str) or not _MACRO_NAME.fullmatch(name):
        raise ValueError(f"{name!r} cannot be the name of a macro")
    if value is None or isinstance(value, bool):
        value = int(value is not False)
    if not isinstance(value, (str, int, float)) or "\n" in str(value):
        raise ValueError(f"the macro {name} must be a number or one line of text, not {value!r}")
    return f"{name}={value}"


@functools.cache
def torch_flags() -> tuple[str, ...]:
    """Returns the flags for torch's headers. The version is among them, since system headers are not in a cache key."""
    headers = Path(torch.__file__).parent / "include"
    folders = [headers, headers / "torch/csrc/api/include", sysconfig.get_path("include")]
    return (
        *(f"-isystem{folder}" for folder in folders),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        f"-DASCEND_SIM_TORCH_VERSION={torch.__version__}",
    )


@functools.cache
def _repository_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


@functools.cache
def _is_beside(file: Path, folder: Path) -> bool:
    """Says whether a file belongs to the same project as the sources in `folder`."""
    below_common_folder = file.relative_to(os.path.commonpath([file, folder]))
    if _FOLDERS_OF_LIBRARIES.intersection(below_common_folder.parts):
        return False
    return _repository_of(file.parent) == _repository_of(folder)
