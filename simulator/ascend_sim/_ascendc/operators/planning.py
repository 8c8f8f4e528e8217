"""The first phase of a call: chooses the binary, runs the tiling, and finds the kernel that its key selects."""

import functools
from collections.abc import Sequence

from ascend_sim._ascendc.compiling.generated_headers import operator_headers
from ascend_sim._ascendc.compiling.recipe import Recipe
from ascend_sim._ascendc.compiling.units import Preprocessor
from ascend_sim._ascendc.launching.launch import active_session, require_a2_or_a3
from ascend_sim._ascendc.operators.calls import Call, Operand, Refused
from ascend_sim._ascendc.operators.data_types import ND, UNDEFINED, name_of
from ascend_sim._ascendc.operators.definition import Definition, Form
from ascend_sim._ascendc.operators.folders import OperatorFolder
from ascend_sim._ascendc.operators.host_library import GARBAGE, TILING_CAPACITY, HostLibrary, Tiling
from ascend_sim._ascendc.operators.running import Plan
from ascend_sim._ascendc.operators.variants import KernelOfOperator, NoKernel, Variant, type_macros
from ascend_sim._session.findings import Finding, KernelFault, Location, Unsupported

# CANN keeps this much room after the largest tiling struct.
_SPARE_TILING_BYTES = 8


def _build_error(message: str, location: Location | None = None) -> KernelFault:
    return KernelFault(Finding(kind="compile-error", message=message, location=location))


def _bad_tiling(message: str, on_host: Location | None, kernel: Location) -> KernelFault:
    return KernelFault(Finding(kind="bad-tiling", message=message, location=on_host or kernel, other_location=kernel))


class BuiltOperator:
    """One operator of a folder. Its methods raise `Refused`, `KernelFault` or `Unsupported`."""

    def __init__(self, folder: OperatorFolder, name: str) -> None:
        self.folder = folder
        self.name = name
        self._auto_sync = folder.has_auto_sync(name)
        self._preprocessor = Preprocessor()
        self._kernels: dict[tuple[str, tuple[Form, ...]], KernelOfOperator] = {}

    @functools.cached_property
    def library(self) -> HostLibrary:
        return HostLibrary(self.folder, self._preprocessor)

    @functools.cached_property
    def definitions(self) -> dict[str, Definition]:
        """The definitions, by their chips."""
        definitions = self.library.registry.definitions_of(self.name)
        for definition in definitions.values():
            if mistake := definition.mistake():
                raise _build_error(f"the definition of {self.name} is wrong: {mistake}.")
        return definitions

    @property
    def definition(self) -> Definition:
        """The definition for the chip of the running simulation."""
        session = active_session()
        require_a2_or_a3(session)
        chip = session.chip
        family = "ascend910_93" if chip.name.startswith("Ascend910_93") else "ascend910b"
        if family not in self.definitions:
            known = ", ".join(self.definitions) or "none"
            raise Refused(f'{self.name} has no AddConfig("{family}") for the {chip.name}. It has: {known}', 561003)
        return self.definitions[family]

    def binary_for(self, call: Call) -> tuple[Form, ...]:
        """Returns each parameter's form in the binary that takes this call."""
        definition = self.definition
        wishes = [operands[0].form if operands else None for operands in [*call.inputs, *call.outputs]]
        forms = definition.binary_for(wishes)
        if forms is None:
            given = []
            for parameter, wish in zip(definition.parameters, wishes):
                if wish and (wish.type != UNDEFINED or parameter in definition.inputs):
                    in_format = "" if wish.format == ND else f" in format {wish.format}"
                    given.append(f"{parameter.name}: {name_of(wish.type)}{in_format}")
            raise Refused(f"the definition of {self.name} does not list these types: {', '.join(given)}")
        return forms

    def inferred(self, call: Call) -> list[list[Operand]]:
        """Returns the outputs with the shapes that the operator infers. An undefined type is inferred too."""
        definition = self.definition
        chip = active_session().chip
        forms = self.binary_for(call)[len(call.inputs) :]
        shapes = iter(self.library.infer_shapes(self.name, call, chip) if definition.infers_shapes else [])
        types = iter(self.library.infer_types(self.name, call, chip) if definition.infers_types else [])
        outputs: list[list[Operand]] = []
        for parameter, operands, form in zip(definition.outputs, call.outputs, forms):
            leader = definition.input_named(parameter.shape_like)
            outputs.append([])
            for operand in operands:
                shape = next(shapes, operand.shape if leader is None else call.inputs[leader][0].shape)
                if min(shape, default=0) < 0:
                    raise Unsupported(
                        f"{self.name} infers the shape {shape} for `{parameter.name}`, so pass that output"
                    )
                data_type = next(types, UNDEFINED)
                is_inferred = operand.form.type == UNDEFINED and data_type != UNDEFINED
                outputs[-1].append(Operand(form._replace(type=data_type) if is_inferred else form, shape, shape))
        return outputs

    def plan(self, call: Call) -> Plan | None:
        """Returns how to launch the call, or None if its outputs are empty, so that nothing is launched."""
        definition = self.definition
        forms = self.binary_for(call)
        outputs = [operand for operands in call.outputs for operand in operands]
        if outputs and all(0 in each.shape for each in outputs) and not definition.launches_when_empty:
            return None
        if not definition.has_tiling:
            raise Unsupported(f"no source of {self.name} registers its tiling. Add the one that does to `sources`")
        tiling = self.library.tile(self.name, call, active_session().chip)
        if any(tiling.workspaces[1:]):
            raise Unsupported(f"the simulator has only one workspace, but {self.name} asks for {tiling.workspaces}")
        variant = self._variant(forms, tiling)
        self._check_sizes(variant, tiling)
        data = tiling.data.ljust(variant.tiling_size + _SPARE_TILING_BYTES, GARBAGE)
        zeroed = [each.starts_as_zeros and tiling.needs_atomic for each in definition.parameters]
        return Plan(definition, variant.kernel, tiling.blocks, sum(tiling.workspaces), data, zeroed)

    def _variant(self, forms: Sequence[Form], tiling: Tiling) -> Variant:
        choice = self.definition.chip, tuple(forms)
        if choice not in self._kernels:
            self._kernels[choice] = self._kernel(forms)
        kernel = self._kernels[choice]
        try:
            return kernel.variant(tiling.key)
        except NoKernel as why:
            message = f"the tiling of {self.name} chooses the key {tiling.key}, but no kernel has that key: {why}."
            raise _bad_tiling(message, tiling.key_line, kernel.location) from None

    def _kernel(self, forms: Sequence[Form]) -> KernelOfOperator:
        definition = self.definition
        function = definition.kernel_function or self.name
        source = self.folder.kernel_source(definition.kernel_file or self.name, function)
        if source is None:
            message = f"no source in {self.folder.path / 'op_kernel'} has a __global__ function for {function}."
            raise _build_error(message)
        settings = self.folder.recipe
        include_dirs = (operator_headers(), self.folder.path / "op_kernel", *settings.include_dirs)
        defines = (*settings.defines, *type_macros(definition, forms))
        recipe = Recipe((source,), include_dirs, defines, self._auto_sync)
        return KernelOfOperator(recipe, function, self.library.registry.structs_of(self.name), self._preprocessor)

    def _check_sizes(self, variant: Variant, tiling: Tiling) -> None:
        location = variant.kernel.location
        expected = len(self.definition.parameters) + 2
        if len(variant.kernel.parameters) != expected:
            message = (
                f"the kernel takes {len(variant.kernel.parameters)} arguments, but {self.name} gives it {expected}: "
                "the inputs, the outputs, the workspace and the tiling data."
            )
            raise _build_error(message, location)
        room = variant.tiling_size + _SPARE_TILING_BYTES if variant.tiling_size else TILING_CAPACITY
        if tiling.data_size > room:
            message = (
                f"the tiling of {self.name} gives {tiling.data_size} bytes of data, but there is room for {room}. "
                f"CANN takes that room from the kernel's largest tiling struct, which has {variant.tiling_size} bytes."
            )
            raise _bad_tiling(message, tiling.size_line, location)
