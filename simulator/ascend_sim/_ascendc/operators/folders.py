"""The folder of an operator project: which files CANN's build would take, and with which settings."""

import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ascend_sim._ascendc.compiling.recipe import Recipe, StrPath, absolute_paths

_SUFFIXES = (".cpp", ".cc", ".cxx")
# The folder of the entries, and those of other chips.
_NOT_FOR_THE_HOST = {"op_api", "arch20", "arch31", "arch35", "arch38"}
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
_OPERATOR = re.compile(r"\bOP_ADD\s*\(\s*(\w+)")
_KERNEL = re.compile(r"\b__global__\b[^;{]*?\bvoid\s+(\w+)\s*\(")
_ENTRY = re.compile(r"\b(aclnn\w+)GetWorkspaceSize\s*\([^;{]*\{")
_CMAKE_COMMAND = re.compile(r"\w+\s*\(([^()]*)\)")
_AUTO_SYNC = re.compile(r"--cce-auto-sync(=(?i:off|false))?")


def code_of(file: Path) -> str:
    return _COMMENT.sub(" ", file.read_text(encoding="utf-8", errors="replace"))


def is_same_name(first: str, second: str) -> bool:
    """Says whether two names differ only as `StoreKVBlock` and `store_kv_block` do."""
    return first.replace("_", "").lower() == second.replace("_", "").lower()


def _sources_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.suffix in _SUFFIXES)


@dataclass(frozen=True)
class OperatorFolder:
    """A folder with `op_host` and `op_kernel`. The sources of its recipe are those of the host, less the entries."""

    path: Path
    recipe: Recipe
    auto_sync: bool | None  # None leaves it to the CMake files

    @classmethod
    def checked(
        cls,
        folder: StrPath,
        sources: StrPath | Iterable[StrPath],
        include_dirs: StrPath | Iterable[StrPath],
        defines: Mapping[str, object] | None,
        auto_sync: bool | None,
    ) -> "OperatorFolder":
        """Makes one from a user's arguments. Raises an error that names the one that is wrong."""
        (path,) = absolute_paths(folder)
        for part in ("op_host", "op_kernel"):
            if not _sources_in(path / part):
                raise FileNotFoundError(f"{path} is not the folder of an operator: it has no C++ source in {part}")
        own = [
            file for file in _sources_in(path / "op_host") if _NOT_FOR_THE_HOST.isdisjoint(file.relative_to(path).parts)
        ]
        # A file NAME_proto.cpp is an older place for the inference. Beside a newer one, it is not built.
        with_inference = {file.parent for file in own if "_infershape" in file.name}
        own = [file for file in own if not (file.stem.endswith("_proto") and file.parent in with_inference)]
        return cls(path, Recipe.checked([*own, *absolute_paths(sources)], include_dirs, defines, True), auto_sync)

    @functools.cached_property
    def operator_names(self) -> list[str]:
        """Lists the operators without compiling."""
        return sorted({name for file in self.recipe.sources for name in _OPERATOR.findall(code_of(file))})

    @functools.cached_property
    def entry_sources(self) -> list[Path]:
        """The sources of the handwritten aclnn entries."""
        sources = _sources_in(self.path / "op_host") + _sources_in(self.path / "op_api")
        return [file for file in sources if "op_api" in file.relative_to(self.path).parts]

    def may_have_entry(self, name: str) -> bool:
        """Says, without compiling, whether the build may make an aclnn function of this name."""
        generated = re.fullmatch(rf"aclnn(Inner)?({'|'.join(self.operator_names)})(V\d+)?", name)
        return bool(generated) or name in self._handwritten_entries

    @functools.cached_property
    def _handwritten_entries(self) -> set[str]:
        return {name for file in self.entry_sources for name in _ENTRY.findall(code_of(file))}

    def may_be_left_out(self, source: Path) -> bool:
        """Says whether a source is one that the A2 and the A3 can do without, if it does not compile."""
        name = str(source).removeprefix(str(self.path))
        return source.stem.endswith("_proto") or "arch35" in name

    def kernel_source(self, file_name: str, function: str) -> Path | None:
        """Finds the source with the name that the definition gives it, or else the one that defines the function."""
        sources = _sources_in(self.path / "op_kernel")
        for source in sources:
            if is_same_name(source.stem, file_name):
                return source
        for source in sources:
            if any(is_same_name(name, function) for name in _KERNEL.findall(code_of(source))):
                return source
        return None

    def has_auto_sync(self, operator: str) -> bool:
        """Says whether an operator is built with `--cce-auto-sync`. Raises `ValueError` if CMake's files say both."""
        if self.auto_sync is not None:
            return self.auto_sync
        for_all = set()
        for_this = set()
        for file in self.path.rglob("CMakeLists.txt"):
            text = re.sub(r"#.*", "", file.read_text(encoding="utf-8", errors="replace"))
            for arguments in _CMAKE_COMMAND.findall(text):
                settings = {not off for off in _AUTO_SYNC.findall(arguments)}
                named = set(re.findall(r"\w+", arguments)) & set(self.operator_names)
                if operator in named:
                    for_this |= settings
                elif not named:
                    for_all |= settings
        settings = for_this or for_all or {True}
        if len(settings) > 1:
            raise ValueError(
                f"the CMakeLists.txt files in {self.path} switch --cce-auto-sync both on and off for {operator}. "
                "Say which it is: with `auto_sync` in load_operator, or with `auto-sync` in its table."
            )
        return settings.pop()
