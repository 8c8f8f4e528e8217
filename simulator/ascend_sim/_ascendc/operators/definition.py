"""What an operator's host code registers: its parameters, the types that they may have, and its tiling structs."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from ascend_sim._ascendc.operators.data_types import ND, PLAIN_FORMATS, UNDEFINED


class Parameter(Struct, frozen=True):
    """An input or an output. See `OpParamDef` in host/include/cann/definition.h."""

    name: str
    is_optional: bool
    is_list: bool
    # One entry for each binary of the operator.
    types: list[int]
    formats: list[int]
    # Each of these goes with every binary.
    free_types: list[int]
    free_formats: list[int]
    # The names of the inputs that it follows, or "".
    type_like: str
    format_like: str
    shape_like: str
    is_made_contiguous: bool
    keeps_strides: bool
    is_on_host: bool
    starts_as_zeros: bool
    version: int


class Attribute(Struct, frozen=True):
    """An attribute. Its kind is "bool", "int", "float" or "str", with an "s" at the end for a list."""

    name: str
    kind: str
    is_optional: bool
    default_integers: list[int]
    default_float_bits: list[int]
    default_text: str
    version: int

    @property
    def default(self) -> object:
        if self.kind == "str":
            return self.default_text
        floats = [struct.unpack("f", struct.pack("I", bits))[0] for bits in self.default_float_bits]
        values = floats or self.default_integers
        return values if self.kind.endswith("s") else values[0]


class Form(NamedTuple):
    """The data type and the format of a parameter. In a wish, an undefined type stands for any."""

    type: int = UNDEFINED
    format: int = ND


class Definition(Struct, frozen=True):
    """An operator's definition for one family of chips."""

    chip: str
    inputs: list[Parameter]
    outputs: list[Parameter]
    attributes: list[Attribute]
    kernel_file: str
    kernel_function: str
    launches_when_empty: bool
    has_strict_formats: bool
    has_tiling: bool
    infers_shapes: bool
    infers_types: bool

    @property
    def parameters(self) -> list[Parameter]:
        return self.inputs + self.outputs

    def input_named(self, name: str) -> int | None:
        """Returns the position of an input. An output with the name of an input is that input, changed in place."""
        return next((index for index, each in enumerate(self.inputs) if each.name == name), None)

    def is_made_contiguous(self, parameter: Parameter) -> bool:
        """Says whether CANN copies this input if it is strided. One input's AutoContiguous counts for all."""
        return not parameter.keeps_strides and any(each.is_made_contiguous for each in self.inputs)

    def format_seen(self, format: int) -> int:
        return ND if format in PLAIN_FORMATS and not self.has_strict_formats else format

    def _lengths(self) -> set[int]:
        return {len(listed) for each in self.parameters for listed in (each.types, each.formats) if listed}

    def mistake(self) -> str | None:
        """Says what CANN's build would refuse in the definition."""
        if len(self._lengths()) > 1:
            return f"its DataType and Format lists must be equally long, but have {sorted(self._lengths())} entries"
        for position, parameter in enumerate(self.parameters):
            if not (parameter.types or parameter.free_types or parameter.type_like):
                return f"`{parameter.name}` has no data type"
            for followed in filter(None, (parameter.type_like, parameter.format_like, parameter.shape_like)):
                if followed not in [each.name for each in self.inputs[:position]]:
                    return f"`{parameter.name}` follows `{followed}`, which is not an earlier input"
        return next((f"`{each.name}` has no type" for each in self.attributes if not each.kind), None)

    def binary_for(self, wishes: Sequence[Form | None]) -> tuple[Form, ...] | None:
        """Returns each parameter's form in the first binary that fits. The wish of an absent tensor is None."""
        for column in range(max(self._lengths(), default=1)):
            if (forms := self._forms_in(column, wishes)) is not None:
                return forms
        return None

    def _forms_in(self, column: int, wishes: Sequence[Form | None]) -> tuple[Form, ...] | None:
        forms: list[Form] = []
        for parameter, wish in zip(self.parameters, wishes):
            types = parameter.types[column : column + 1] or parameter.free_types
            formats = parameter.formats[column : column + 1] or parameter.free_formats or [ND]
            if (leader := self.input_named(parameter.type_like)) is not None:
                types = [forms[leader].type]
            if (leader := self.input_named(parameter.format_like)) is not None:
                formats = [forms[leader].format]
            form = Form(types[0], formats[0])
            if wish is not None:
                form = wish._replace(type=types[0]) if wish.type == UNDEFINED and parameter in self.outputs else wish
            if form.type not in types or form.format not in formats:
                return None
            forms.append(form)
        return tuple(forms)


class Field(Struct, frozen=True):
    """A field of a tiling struct. `count` is 0 unless it is an array."""

    type: str
    name: str
    count: int
    nested: "TilingStruct | None"


class TilingStruct(Struct, frozen=True):
    """A struct that the host defines with BEGIN_TILING_DATA_DEF."""

    name: str
    fields: list[Field]


class _Registered(Struct, frozen=True):
    user: str
    struct: TilingStruct


class _Operator(Struct, frozen=True):
    name: str
    chips: list[Definition]


class Registry(Struct, frozen=True):
    """All that the sources of one folder register."""

    operators: list[_Operator]
    tiling_structs: list[_Registered]

    def definitions_of(self, name: str) -> dict[str, Definition]:
        """Returns an operator's definitions, by their chips."""
        return {each.chip: each for operator in self.operators if operator.name == name for each in operator.chips}

    def structs_of(self, name: str) -> dict[int | None, TilingStruct]:
        """Returns an operator's tiling structs, by their keys. The key of the default one is None."""
        structs: dict[int | None, TilingStruct] = {}
        for registered in self.tiling_structs:
            operator, _, key = registered.user.rpartition("_")
            if registered.user == name:
                structs[None] = registered.struct
            elif operator == name and key.isdigit():
                structs[int(key)] = registered.struct
        return structs
