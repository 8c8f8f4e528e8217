"""An operator as a Python function, which allocates the outputs as a project's torch binding would."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from ascend_sim._ascendc.launching.launch import active_session
from ascend_sim._ascendc.operators.calls import AttributeValue, Call, Operand, attribute_value
from ascend_sim._ascendc.operators.data_types import dtype_of, number_of
from ascend_sim._ascendc.operators.definition import Attribute, Definition, Form, Parameter
from ascend_sim._ascendc.operators.folders import OperatorFolder
from ascend_sim._ascendc.operators.planning import BuiltOperator
from ascend_sim._ascendc.operators.running import device

_Tensors = list[torch.Tensor]


def _tensors(parameter: Parameter, value: Any) -> _Tensors:
    if value is None:
        if not parameter.is_optional:
            raise TypeError(f"`{parameter.name}` is required")
        return []
    if parameter.is_on_host and isinstance(value, (list, tuple)):
        is_real = not all(isinstance(item, numbers.Integral) for item in value)
        dtypes = [dtype_of(number) for number in parameter.types + parameter.free_types]
        dtype = torch.int64 if torch.int64 in dtypes or not dtypes else dtypes[0]
        value = torch.tensor(value, dtype=torch.float32 if is_real else dtype, device=device())
    members = list(value) if parameter.is_list and isinstance(value, (list, tuple)) else [value]
    if not all(isinstance(member, torch.Tensor) for member in members):
        wanted = "a list of tensors" if parameter.is_list else "a tensor"
        raise TypeError(f"`{parameter.name}` takes {wanted}, not {type(value).__name__}")
    return members


def _operands(parameter: Parameter, tensors: _Tensors) -> list[Operand]:
    operands = []
    for tensor in tensors:
        values = tensor.cpu().contiguous().numpy().tobytes() if parameter.is_on_host else None
        operands.append(Operand(Form(number_of(tensor.dtype)), tensor.shape, tensor.shape, values))
    return operands


class OperatorFunction:
    """Calls an operator. Inputs go by position or by name, and attributes by name.

    An output may be given by its name, or as None if it is optional. The others are allocated. The result is the
    output, a tuple of several, or None if the operator has none.
    """

    def __init__(self, folder: OperatorFolder, name: str | None) -> None:
        names = folder.operator_names
        if not names:
            raise ValueError(f"no source in {folder.path / 'op_host'} defines an operator with OP_ADD")
        if name is None and len(names) == 1:
            name = names[0]
        if name is None or name not in names:
            raise ValueError(f"`name` must be one of the operators in {folder.path}: {', '.join(names)}")
        self.__name__ = name
        self._operator = BuiltOperator(folder, name)

    def __repr__(self) -> str:
        return f"<operator {self.__name__} of {self._operator.folder.path}>"

    def __call__(self, /, *inputs: object, **named: object) -> Any:
        __tracebackhide__ = True
        with active_session().watching():
            definition = self._operator.definition
            given = self._by_name(definition, inputs, named)
            originals = [_tensors(each, given.get(each.name)) for each in definition.inputs]
            attributes = [self._attribute(each, given) for each in definition.attributes]
            call = Call(list(map(_operands, definition.inputs, originals)), [], attributes)
            outputs = self._outputs(definition, call, originals, given)
            plan = self._operator.plan(replace(call, outputs=list(map(_operands, definition.outputs, outputs))))
        if plan is not None:
            plan.run_on_views([*originals, *outputs])
        results = []
        for parameter, members in zip(definition.outputs, outputs):
            results.append(members if parameter.is_list else next(iter(members), None))
        return tuple(results) if len(results) > 1 else next(iter(results), None)

    def _by_name(
        self, definition: Definition, inputs: Sequence[object], named: Mapping[str, object]
    ) -> dict[str, object]:
        input_names = [each.name for each in definition.inputs]
        if len(inputs) > len(input_names):
            raise TypeError(f"{self.__name__} has the inputs {', '.join(input_names)}, but got {len(inputs)}")
        given = dict(zip(input_names, inputs))
        names = [each.name for each in definition.parameters] + [each.name for each in definition.attributes]
        known = list(dict.fromkeys(names))
        for name in named:
            if name in given:
                raise TypeError(f"{self.__name__} got `{name}` twice")
            if name not in known:
                raise TypeError(f"{self.__name__} has no `{name}`. It has: {', '.join(known)}")
        return {**given, **named}

    def _attribute(self, attribute: Attribute, given: Mapping[str, object]) -> AttributeValue:
        if attribute.name not in given and not attribute.is_optional:
            raise TypeError(f"{self.__name__} needs the attribute `{attribute.name}`")
        return attribute_value(attribute, given.get(attribute.name, attribute.default))

    def _outputs(
        self, definition: Definition, call: Call, inputs: list[_Tensors], given: Mapping[str, object]
    ) -> list[_Tensors]:
        """Returns the tensors of each output, after allocating those that are neither given nor inputs."""
        outputs: list[_Tensors | None] = []
        operands = []
        for parameter in definition.outputs:
            tensors = None
            if (position := definition.input_named(parameter.name)) is not None:
                tensors = inputs[position]
            elif parameter.name in given:
                tensors = _tensors(parameter, given[parameter.name])
            elif parameter.is_list or not (definition.infers_shapes or parameter.shape_like):
                raise TypeError(self._cannot_infer(parameter))
            outputs.append(tensors)
            operands.append([Operand(Form(), (), ())] if tensors is None else _operands(parameter, tensors))
        if None in outputs:
            inferred = self._operator.inferred(replace(call, outputs=operands))
            for position, members in enumerate(inferred):
                if outputs[position] is None:
                    dtype = dtype_of(members[0].form.type)
                    outputs[position] = [torch.empty(members[0].shape, dtype=dtype, device=device())]
        return [tensors or [] for tensors in outputs]

    def _cannot_infer(self, output: Parameter) -> str:
        message = f"{self.__name__} does not infer the shape of its output `{output.name}`, so pass it by that name"
        left_out = ", ".join(source.name for source in self._operator.library.left_out)
        return f"{message}. These sources do not compile, and are left out: {left_out}" if left_out else message
