"""Builds the aclnn entries of operator projects, and finds them by name."""

import ctypes
import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ascend_sim._ascendc.compiling import artifacts
from ascend_sim._ascendc.compiling.diagnostics import CompileError
from ascend_sim._ascendc.compiling.host_code import STAND_IN, build_bridge
from ascend_sim._ascendc.compiling.linking import link
from ascend_sim._ascendc.compiling.objects import HOST_FLAGS
from ascend_sim._ascendc.compiling.units import Preprocessor
from ascend_sim._ascendc.launching.launch import active_session, watching
from ascend_sim._ascendc.operators.data_types import data_type
from ascend_sim._ascendc.operators.definition import Attribute, Definition, Parameter
from ascend_sim._ascendc.operators.folders import OperatorFolder
from ascend_sim._ascendc.operators.host_library import compile_for_host, compile_own
from ascend_sim._ascendc.operators.planning import BuiltOperator
from ascend_sim._session import cache
from ascend_sim._session.findings import SetupError, Unsupported

_FIRST_PHASE = "GetWorkspaceSize"
_ATTRIBUTE_TYPES = {
    "bool": "bool",
    "int": "int64_t",
    "float": "double",
    "str": "char*",
    "bools": "const aclBoolArray*",
    "ints": "const aclIntArray*",
    "floats": "const aclFloatArray*",
}
# A handwritten entry of the same name replaces a weak one.
_ENTRY = """
extern "C" __attribute__((weak)) aclnnStatus {name}GetWorkspaceSize({parameters}uint64_t* size, aclOpExecutor** out) {{
  return ascend_sim::aclnn::plan_generated(ascend_sim_project, "{operator}", {version}, {{{arguments}}}, size, out);
}}
extern "C" __attribute__((weak)) aclnnStatus {name}(void* workspace, uint64_t size, aclOpExecutor* executor, void*) {{
  return ascend_sim::aclnn::run(workspace, size, executor);
}}"""


@functools.cache
def build_aclnn() -> Path:
    """Returns the library with aclnn's handles and its executor."""
    with artifacts.compiling():
        try:
            return link([compile_own(Path("host/aclnn.cpp"), Preprocessor()), build_bridge()])
        except CompileError as error:
            raise SetupError(f"the simulator's part of aclnn does not compile here:\n{error}") from None


def entry_parameters(definition: Definition, version: int) -> list[Parameter | Attribute]:
    """Lists the parameters of a generated entry. An output that is an input is not listed again."""
    outputs = [each for each in definition.outputs if definition.input_named(each.name) is None]
    listed: list[Parameter | Attribute] = [*definition.inputs, *definition.attributes, *outputs]
    return [each for each in listed if each.version <= version]


def host_array_kind(parameter: Parameter) -> str:
    """Returns the kind of array that a generated entry takes for an input with ValueDepend."""
    names = {data_type(number).name for number in parameter.types + parameter.free_types}
    return {"DT_FLOAT": "floats", "DT_BOOL": "bools"}.get(min(names, default=""), "ints")


def _c_type(parameter: Parameter | Attribute) -> str:
    if isinstance(parameter, Attribute):
        return _ATTRIBUTE_TYPES[parameter.kind]
    if parameter.is_on_host:
        return _ATTRIBUTE_TYPES[host_array_kind(parameter)]
    return "const aclTensorList*" if parameter.is_list else "const aclTensor*"


def _generated(operator: str, definition: Definition) -> Iterator[str]:
    """Gives the C++ of an operator's entries: one for each version, and one more for a handwritten entry to call."""
    versions = {each.version for each in definition.parameters} | {each.version for each in definition.attributes}
    for version in sorted(versions | {0}):
        types = [_c_type(each) for each in entry_parameters(definition, version)]
        parameters = "".join(f"{c_type} a{index}, " for index, c_type in enumerate(types))
        arguments = (f"float(a{index})" if c_type == "double" else f"a{index}" for index, c_type in enumerate(types))
        fields = {"operator": operator, "version": version, "parameters": parameters, "arguments": ", ".join(arguments)}
        for prefix in ("aclnn", "aclnnInner"):
            yield _ENTRY.format(name=prefix + operator + (f"V{version}" if version else ""), **fields)


class BuiltProject:
    """The operators of one folder, and the library of their entries."""

    def __init__(self, folder: OperatorFolder, number: int) -> None:
        self._folder = folder
        self._number = number
        self._operators = {name: BuiltOperator(folder, name) for name in folder.operator_names}

    def operator(self, name: str) -> BuiltOperator:
        if name not in self._operators:
            raise Unsupported(f"an entry in {self._folder.path} launches {name}, which that folder does not define")
        return self._operators[name]

    @functools.cached_property
    def library(self) -> Path:
        lines = ['#include "aclnn/arguments.h"', f'extern "C" const uint64_t ascend_sim_project = {self._number};']
        for name, operator in self._operators.items():
            # The parameters are the same for every chip.
            for definition in list(operator.definitions.values())[:1]:
                lines += _generated(name, definition)
        text = "\n".join(lines)
        generated = artifacts.make_once(artifacts.path_of(".cpp", text), lambda file: file.write_text(text))
        preprocessor = Preprocessor()

        def compile_source(source: Path) -> Path:
            try:
                return compile_for_host(source, self._folder, preprocessor, HOST_FLAGS)
            except CompileError as error:
                raise error.explained() from None

        sources = [*self._folder.entry_sources, generated]
        objects = artifacts.in_parallel(compile_source, sources, f"the aclnn entries of {self._folder.path.name}")
        with artifacts.compiling():
            return link([*objects, build_aclnn(), build_bridge()], STAND_IN)


class Entries:
    """Finds an aclnn function in the folders that have been loaded, or that tables name. It builds only that folder."""

    def __init__(self) -> None:
        self.loaded_folders: dict[Path, OperatorFolder] = {}
        self.declared_folders: Callable[[], list[OperatorFolder]] = list
        # The projects by the numbers that their libraries know them by.
        self.projects: dict[int, BuiltProject] = {}

    def library_with(self, entry: str) -> Path | None:
        """Returns the library of the folder that has this entry. Raises `KernelFault` or `Unsupported`."""
        __tracebackhide__ = True
        for folder in [*reversed(self.loaded_folders.values()), *self.declared_folders()]:
            if folder.may_have_entry(entry):
                number = int(cache.digest(folder)[:15], 16)
                with watching():
                    if number not in self.projects:
                        self.projects[number] = BuiltProject(folder, number)
                    return self.projects[number].library
        return None

    def address_of(self, function: str) -> int:
        """Returns a function's address, or 0. An operator that no project has is a gap of the simulator."""
        __tracebackhide__ = True
        entry = function.removesuffix(_FIRST_PHASE)
        is_entry = bool(re.match(r"aclnn[A-Z]", entry))
        library = self.library_with(entry) if is_entry else build_aclnn()
        found = library and getattr(ctypes.CDLL(str(library)), function, None)
        if not found and (is_entry or function.startswith("aclCreate")):
            reason = f"the simulator does not have `{entry}`"
            advice = ". If it is your project's, name its folder in an `operator` table" if is_entry else ""
            with watching():
                raise Unsupported(reason + advice, active_session().launching_line())
        if not found:
            return 0
        return ctypes.cast(found, ctypes.c_void_p).value or 0


ENTRIES = Entries()
