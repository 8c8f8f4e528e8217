"""Compiles the variant of an operator's kernel for one choice of types and one tiling key."""

import ctypes
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from ascend_sim._ascendc.compiling import artifacts
from ascend_sim._ascendc.compiling.diagnostics import CompileError
from ascend_sim._ascendc.compiling.kernels import ALL_VARIANTS, PLAIN_KERNELS, KernelSource
from ascend_sim._ascendc.compiling.recipe import Recipe, Side
from ascend_sim._ascendc.compiling.rewriting import CORES_OF_TASK_TYPE
from ascend_sim._ascendc.compiling.units import Preprocessor, Unit, read_text
from ascend_sim._ascendc.launching.programs import Kernel, Program
from ascend_sim._ascendc.operators import template_keys
from ascend_sim._ascendc.operators.data_types import data_type
from ascend_sim._ascendc.operators.definition import Definition, Form, TilingStruct
from ascend_sim._ascendc.operators.folders import is_same_name
from ascend_sim._ascendc.operators.survey import Survey, number, read_survey
from ascend_sim._session import cache
from ascend_sim._session.findings import Finding, KernelFault, Location, Unsupported

_MOST_KEYS_SHOWN = 12
# A kernel has these from include/ascendc/library_tilings.h.
_LIBRARY_STRUCTS = ("TCubeTiling", "SoftMaxTiling", "TopkTiling")
_SIDES: tuple[Side, ...] = ("vector", "cube")


class NoKernel(Exception):
    """The kernel has no variant for a tiling key. The argument says why."""


@dataclass(frozen=True)
class Variant:
    """A kernel that is ready to launch."""

    kernel: Kernel
    # The size of the largest tiling struct that the kernel has, or 0 if it has none.
    tiling_size: int


@dataclass(frozen=True)
class _Choice:
    """What a tiling key chooses."""

    template_arguments: list[str] | None = None
    task_type: str | None = None
    tiling_struct: str | None = None


class _SourceOfKind(KernelSource):
    """A source whose kernel has the given cores. With none, its attribute or its calls decide."""

    def __init__(self, recipe: Recipe, path: Path, preprocessor: Preprocessor, task_type: str | None) -> None:
        super().__init__(recipe, path, preprocessor)
        name = task_type and task_type.rpartition("KERNEL_TYPE_")[2]
        if name and name not in CORES_OF_TASK_TYPE:
            raise Unsupported(f"the simulator does not have kernels of the type {task_type}")
        self._cores = [CORES_OF_TASK_TYPE[name]] if name else []

    def unit(self, side: Side) -> Unit:
        unit = super().unit(side)
        definitions = [msgspec.structs.replace(each, cores=self._cores or each.cores) for each in unit.definitions]
        return msgspec.structs.replace(unit, definitions=definitions)


def type_macros(definition: Definition, forms: Sequence[Form]) -> list[str]:
    """Returns DTYPE_X, ORIG_DTYPE_X and FORMAT_X for each parameter."""
    macros = []
    for position, (parameter, form) in enumerate(zip(definition.parameters, forms)):
        is_in_place = position >= len(definition.inputs) and definition.input_named(parameter.name) is not None
        name = parameter.name.upper() + ("_REF" if is_in_place else "")
        macros.append(f"DTYPE_{name}={data_type(form.type).in_kernels}")
        macros.append(f"ORIG_DTYPE_{name}={form.type}")
        macros.append(f"FORMAT_{name}={form.format}")
    return macros


def _declared(structs: Iterable[TilingStruct]) -> dict[str, str]:
    """Returns the C++ of each struct by its name, with the nested ones first."""
    texts: dict[str, str] = {}
    for struct in structs:
        if struct.name in _LIBRARY_STRUCTS:
            continue
        texts |= _declared(field.nested for field in struct.fields if field.nested)
        lines = []
        for field in struct.fields:
            field_type = f"alignas(8) {field.nested.name}" if field.nested else field.type
            lines.append(f"  {field_type} {field.name}{f'[{field.count}]' if field.count else ''};")
        texts[struct.name] = "\n".join([f"struct {struct.name} {{", *lines, "};"])
    return texts


def _choose(survey: Survey, key: int) -> _Choice:
    """Raises `NoKernel` if CANN's build would make no binary for the key."""
    task_types = [arguments[0] for arguments in survey.arguments_of("KERNEL_TASK_TYPE_DEFAULT")[:1]]
    task_types += [name for of_key, name in survey.arguments_of("KERNEL_TASK_TYPE") if number(of_key) == key]
    task_type = task_types[-1] if task_types else None
    if template_keys.is_template(survey):
        instance = template_keys.instance_of(survey, key)
        if instance is None:
            raise NoKernel("it does not fit ASCENDC_TPL_ARGS_DECL, so a template argument may not be declared")
        if not instance.is_selected:
            arguments = ", ".join(f"{name} = {value}" for name, value in instance.arguments.items())
            raise NoKernel(f"it stands for {arguments}, which ASCENDC_TPL_SEL does not list")
        return _Choice(list(instance.arguments.values()), instance.task_type or task_type, instance.tiling_struct)
    keys = sorted(set(map(number, survey.keys)))
    if not keys and key != 0:
        raise NoKernel("a kernel without TILING_KEY_IS has only the key 0")
    if keys and key not in keys:
        more = " and more" if keys[_MOST_KEYS_SHOWN:] else ""
        raise NoKernel(f"its TILING_KEY_IS has {', '.join(map(str, keys[:_MOST_KEYS_SHOWN]))}{more}")
    return _Choice(task_type=task_type)


class KernelOfOperator:
    """The kernel's source for one choice of types. Its methods raise `KernelFault` or `Unsupported`."""

    def __init__(
        self, recipe: Recipe, function: str, structs: Mapping[int | None, TilingStruct], preprocessor: Preprocessor
    ) -> None:
        self._recipe = recipe
        self._structs = structs
        self._preprocessor = preprocessor
        self._variants: dict[int, Variant] = {}
        self._surveyed = KernelSource(self._with("ASCEND_SIM_SURVEY=1"), self._wrapped([], []), preprocessor)
        kernels = (each for side in _SIDES for each in self._unit(side).definitions)
        found = next((each for each in kernels if is_same_name(each.name, function)), None)
        if found is None:
            message = f"the source has no __global__ function for {function}. Its name must be that in snake case."
            location = Location(str(recipe.sources[0]), 1)
            raise KernelFault(Finding(kind="compile-error", message=message, location=location))
        self._name = found.name
        self.location = Location(found.file, found.line)

    def _with(self, *defines: str) -> Recipe:
        return replace(self._recipe, defines=(*self._recipe.defines, *defines))

    def _wrapped(self, before: Iterable[str], after: Iterable[str]) -> Path:
        """Returns a source that includes the user's, between these lines."""
        lines = ['#include "ascendc/operator_kernel.h"', *before, f'#include "{self._recipe.sources[0]}"', *after, ""]
        text = "\n".join(lines).encode(errors="surrogateescape")
        name = self._recipe.sources[0].name
        return artifacts.make_once(artifacts.path_of(f"-{name}", text), lambda file: file.write_bytes(text))

    def _unit(self, side: Side) -> Unit:
        try:
            with artifacts.compiling():
                return self._surveyed.unit(side)
        except CompileError as error:
            raise error.explained() from None

    def _survey(self, side: Side) -> Survey:
        name = self._unit(side).text
        key = cache.digest(name, Path(__file__).with_name("survey.py").read_bytes())
        with artifacts.compiling():
            return cache.get_or_compute(key, Survey, lambda: read_survey(read_text(name)))

    def variant(self, key: int) -> Variant:
        """Also raises `NoKernel`."""
        if key not in self._variants:
            survey = self._survey("vector")
            try:
                choice = _choose(survey, key)
            except NoKernel:
                # A source may hide some of its keys from the vector core.
                survey = self._survey("cube")
                choice = _choose(survey, key)
            self._variants[key] = self._compile(survey, key, choice)
        return self._variants[key]

    def _tiling_structs(self, survey: Survey, key: int, choice: _Choice) -> tuple[list[str], list[str]]:
        """Returns the C++ to generate, and the names of the kernel's structs, with that of GET_TILING_DATA first."""
        plain = [choice.tiling_struct] if choice.tiling_struct else []
        for macro in ("REGISTER_TILING_DEFAULT", "REGISTER_TILING_FOR_TILINGKEY"):
            plain += [arguments[-1] for arguments in survey.arguments_of(macro)]
        if plain:
            return [], plain
        own = self._structs.get(key) or self._structs.get(None)
        structs = [own, *self._structs.values()] if own else list(self._structs.values())
        return list(_declared(structs).values()), [struct.name for struct in structs]

    def _compile(self, survey: Survey, key: int, choice: _Choice) -> Variant:
        before, structs = self._tiling_structs(survey, key, choice)
        if structs:
            before.append(f"#define ASCEND_SIM_TILING_STRUCT {structs[0]}")
        members = "".join(f"char member_{index}[sizeof({name})]; " for index, name in enumerate(structs))
        size = "sizeof(AscendSimLargest)" if structs else "0"
        after = [
            f"union AscendSimLargest {{ {members}}};",
            f'extern "C" __attribute__((visibility("default"))) const uint64_t ascend_sim_tiling_size = {size};',
        ]
        wanted = PLAIN_KERNELS
        if choice.template_arguments is not None:
            after.append(f"auto* ascend_sim_instance = &{self._name}<{', '.join(choice.template_arguments)}>;")
            wanted = ALL_VARIANTS
        recipe = self._with(f"TILING_KEY_VAR={key}UL")
        program = Program(_SourceOfKind(recipe, self._wrapped(before, after), self._preprocessor, choice.task_type))
        libraries = list(program.libraries(wanted).values())
        entries = {signature: entry for library in libraries for signature, entry in library.entries.items()}
        signatures = [signature for signature, entry in entries.items() if entry.definition.name == self._name]
        if len(signatures) != 1:
            reason = f"`{self._name}` has overloads, or is a template without ASCENDC_TPL_ARGS_DECL"
            raise Unsupported(reason, self.location)
        tiling_size = ctypes.c_uint64.in_dll(ctypes.CDLL(str(libraries[0].binary.library)), "ascend_sim_tiling_size")
        return Variant(program.kernel(signatures[0]), tiling_size.value)
