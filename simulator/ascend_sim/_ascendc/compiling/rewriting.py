"""Rewrites preprocessed Ascend C into plain C++. No line moves, so messages and findings keep their lines.

`include/ascendc/entry.h` has what the new text calls.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from ascend_sim._ascendc.compiling.scanning import (
    closing,
    edited,
    function_name,
    only_code,
    place_of,
    start_of_declaration,
)
from ascend_sim._ascendc.compiling.sides import without_sides

_GLOBAL = re.compile(r"ascend_sim_global\b")
_CORES = re.compile(r"ascend_sim_cores\(\s*(\d+)\s*,\s*(\d+)\s*\)")
_TASK_TYPE = re.compile(r"ascend_sim_task_type\([\w\s:]*?KERNEL_TYPE_(\w+)\s*\)")
_AICPU = re.compile(r"ascend_sim_aicpu\b")
_LAUNCH = re.compile(r"<<<(?<!operator<<<)([^;]*?)>>>(?=\s*\()")
# A project may keep its own copy of a header aclrtlaunch_NAME.h. CANN's build would define the function.
_DECLARED_LAUNCH = re.compile(r"\bextern\s+uint32_t\s+aclrtlaunch_(\w+)\s*\([^()]*\)\s*;")
_LAUNCH_BY_NAME = (
    "template <class... Arguments> static uint32_t aclrtlaunch_{0}(uint32_t blocks, void*, Arguments... arguments) {{"
    ' ::ascend_sim::entry::stage(ASCEND_SIM_UNIT, "{0}", arguments...); ::ascend_sim::entry::fire(blocks); return 0; }}'
)
_TYPE_WORD = re.compile(r"bool|char|short|int|long|unsigned|float|double|half|const|\w+_t")
# The cube cores and the vector cores of one block.
CORES_OF_TASK_TYPE = {
    "AIV_ONLY": (0, 1),
    "MIX_AIV_1_0": (0, 1),
    "AIC_ONLY": (1, 0),
    "MIX_AIC_1_0": (1, 0),
    "MIX_AIC_1_1": (1, 1),
    "MIX_AIC_1_2": (1, 2),
}
# The build defines this to choose which kernels are compiled for a core.
WANTED = "ASCEND_SIM_WANTED"
# The build defines this for the host, to say which source a kernel is in.
UNIT = "ASCEND_SIM_UNIT"


class Definition(Struct, frozen=True):
    """A `__global__` function."""

    name: str
    file: str
    line: int
    parameters: list[str]
    # Each number of cube cores and vector cores that the source gives a block. With none, the kernel's calls decide.
    cores: list[tuple[int, int]]


def _parameter_names(parameters: str) -> list[str | None]:
    """Returns the name of each parameter, with "..." after a pack. A parameter with no name gives None."""
    nested = r"<[^<>]*>|\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|__attribute__|__restrict(?:__)?"
    while (flatter := re.sub(nested, " ", parameters)) != parameters:
        parameters = flatter
    if parameters.strip() in ("", "void"):
        return []
    names: list[str | None] = []
    for parameter in parameters.split(","):
        named = re.search(r"[\w*&.]\s*(?<![\w:])(\w+)\s*$", parameter.partition("=")[0])
        if named is None or _TYPE_WORD.fullmatch(named[1]):
            names.append(None)
        else:
            names.append(named[1] + ("..." if "..." in parameter else ""))
    return names


def _commas(code: str, start: int, end: int) -> Iterator[int]:
    """Gives where each parameter ends, in the list from `start` to `end`."""
    depth = 0
    for index in range(start, end):
        depth += (code[index] in "<([{") - (code[index] in ">)]}")
        if code[index] == "," and depth == 0:
            yield index
    yield end


class Rewriter:
    """Rewrites one preprocessed source, for the host or for a core."""

    def __init__(self, text: str, *, is_for_host: bool) -> None:
        self._text = without_sides(text, is_for_host=is_for_host)
        self._code = only_code(self._text)
        self._is_for_host = is_for_host
        self._edits: list[tuple[int, int, str]] = []
        self._aicpu_kernels: tuple[str, ...] = ()
        self.definitions: list[Definition] = []

    def rewritten(self) -> str:
        """Returns the new text, and fills in `definitions`."""
        for keyword in _GLOBAL.finditer(self._code):
            self._rewrite_kernel(keyword)
        for launch in _LAUNCH.finditer(self._code):
            self._rewrite_launch(launch)
        if self._is_for_host:
            for declaration in _DECLARED_LAUNCH.finditer(self._code):
                self._replace(declaration.start(), declaration.end(), _LAUNCH_BY_NAME.format(declaration[1]))
        for pattern in (_CORES, _TASK_TYPE, _AICPU):
            for found in pattern.finditer(self._code):
                self._replace(found.start(), found.end(), "")
        return edited(self._text, self._edits)

    def _replace(self, start: int, end: int, text: str) -> None:
        self._edits.append((start, end, text))

    def _rewrite_launch(self, launch: re.Match[str]) -> None:
        opening = self._code.index("(", launch.end())
        before = self._code[: launch.start()].rstrip()
        if any(re.search(rf"\b{name}$", before[-len(name) - 1 :]) for name in self._aicpu_kernels):
            self._replace(launch.start(), opening, " * ::ascend_sim::entry::AiCpuLaunch")
            return
        end = closing(self._code, opening) + 1
        configuration = " ".join(re.sub(r"(?m)^#.*", "", self._text[launch.start(1) : launch.end(1)]).split())
        self._replace(launch.start(), launch.end(), "")
        self._replace(end, end, f", ::ascend_sim::entry::fire({configuration})")

    def _rewrite_kernel(self, keyword: re.Match[str]) -> None:
        code = self._code
        self._replace(keyword.start(), keyword.end(), "__attribute__((used))")
        name = function_name(code, keyword.end(), len(code))
        if name is None:
            return
        parameters_end = closing(code, name.end() - 1)
        specifiers = code[start_of_declaration(code, keyword.start()) : name.start()]
        if _AICPU.search(specifiers):
            # A kernel for the AI CPU is ordinary C++, which its launch simply calls.
            self._aicpu_kernels += (name[1],)
            return
        opening = re.compile(r"[{;]").search(code, parameters_end)
        if opening is None or opening[0] == ";":
            return
        body_end = closing(code, opening.start())
        names = self._name_parameters(name.end(), parameters_end)
        if self._is_for_host:
            arguments = ", ".join([UNIT, "__PRETTY_FUNCTION__", *names])
            self._replace(opening.end(), body_end, f" ::ascend_sim::entry::stage({arguments}); ")
        else:
            self._wrap_body(opening.start(), body_end, names)
            self._replace(keyword.end(), keyword.end(), ' __attribute__((nodebug, no_sanitize("thread", "coverage")))')
        cores = _declared_cores(specifiers, code[opening.start() : body_end])
        file, line = place_of(self._text, name.start())
        plain_names = [each.removesuffix("...") for each in names]
        self.definitions.append(Definition(name[1], file, line, plain_names, cores))

    def _name_parameters(self, start: int, end: int) -> list[str]:
        """Returns the names of a kernel's parameters, after giving a name to each that has none."""
        names: list[str] = []
        for name, position in zip(_parameter_names(self._code[start:end]), _commas(self._code, start, end)):
            if name is None:
                name = f"parameter_{len(names) + 1}"
                self._replace(position, position, f" {name}")
            names.append(name)
        return names

    def _wrap_body(self, opening: int, body_end: int, names: list[str]) -> None:
        """Moves a kernel's body into a function whose address is listed. An unwanted variant is not instantiated."""
        parameters = []
        for name in names:
            plain = name.removesuffix("...")
            parameters.append(f"decltype({plain}){name.removeprefix(plain)} {plain}")
        before = (
            f"{{ if constexpr (::ascend_sim::entry::is_wanted(__PRETTY_FUNCTION__, {WANTED})) {{ "
            f"struct AscendSimBody {{ static void run({', '.join(parameters)}) "
        )
        after = (
            ' }; __attribute__((used, retain, section("ascend_sim_kernels"))) static constexpr auto kAscendSimKernel = '
            "::ascend_sim::entry::describe<&AscendSimBody::run>("
            f"&AscendSimBody::run, __PRETTY_FUNCTION__, {len(self.definitions)}); }} "
            '::ascend_sim::unsupported("a call of a __global__ function from a kernel"); }'
        )
        self._replace(opening, opening, before)
        self._replace(body_end + 1, body_end + 1, after)


def _declared_cores(specifiers: str, body: str) -> list[tuple[int, int]]:
    """Reads a kernel's kind from its attribute, or else from the task types in its body."""
    if attribute := _CORES.search(specifiers):
        return [(int(attribute[1]), int(attribute[2]))]
    task_types = _TASK_TYPE.findall(body)
    return sorted({CORES_OF_TASK_TYPE[name] for name in task_types if name in CORES_OF_TASK_TYPE})
