"""Does the steps of aclnn calls. The first phase of a call lists them in an executor, and the second runs them."""

import ctypes
import itertools
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec
import torch
from msgspec import Struct

from ascend_sim._ascendc.launching.launch import active_session
from ascend_sim._ascendc.operators.calls import AttributeValue, Call, Operand, attribute_value
from ascend_sim._ascendc.operators.data_types import dtype_of, name_of, number_of
from ascend_sim._ascendc.operators.definition import Attribute, Definition, Form, Parameter
from ascend_sim._ascendc.operators.entries import ENTRIES, entry_parameters, host_array_kind
from ascend_sim._device.addresses import StorageFinder

_NULL_ARGUMENT = 161001
_INVALID_ARGUMENT = 161002
_ARRAY_DTYPES = {"ints": torch.int64, "floats": torch.float32, "bools": torch.bool}
_MOST_REPORTS = 8


class _CallError(Exception):
    """The caller has made a mistake, for which an entry returns a status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Tensor(Struct):
    """An `aclTensor` of host/include/aclnn/executor.h."""

    type: int
    format: int
    shape: list[int]
    original_shape: list[int]
    storage_shape: list[int]
    strides: list[int]
    offset: int
    storage: int
    buffer: int
    host_values: list[int] | None

    def on_host(self) -> torch.Tensor | None:
        if self.host_values is None:
            return None
        return torch.tensor(self.host_values, device="cpu").to(dtype_of(self.type))


class _Value(Struct):
    data: list[int]
    count: int


# A null pointer is an empty list.
_Argument = list[_Tensor] | _Value


class _Step(Struct, tag_field="step", tag=lambda name: name.removeprefix("_"), kw_only=True):
    executor: int = 0


class _Generated(_Step):
    project: int
    operator: str
    version: int
    arguments: list[_Argument]


class _Launch(_Step):
    project: int
    operator: str
    inputs: list[list[_Tensor]]
    outputs: list[list[_Tensor]]
    attributes: list[_Argument]


class _Infer(_Launch):
    pass


class _Copy(_Step):
    source: _Tensor
    target: _Tensor


class _Clear(_Step):
    target: _Tensor


class _Run(_Step):
    given_bytes: int
    needed_bytes: int


class _Drop(_Step):
    pass


class _Report(_Step):
    text: str


_DECODER = msgspec.json.Decoder(_Generated | _Launch | _Infer | _Copy | _Clear | _Run | _Drop | _Report)


def _attribute(attribute: Attribute, argument: _Argument | None) -> AttributeValue:
    if isinstance(argument, _Value):
        return AttributeValue(bytes(argument.data), argument.count)
    if not attribute.is_optional:
        raise _CallError(_NULL_ARGUMENT, f"the attribute `{attribute.name}` is required, but it is null")
    return attribute_value(attribute, attribute.default)


def _operand(tensor: _Tensor, definition: Definition) -> Operand:
    values = tensor.on_host()
    form = Form(tensor.type, definition.format_seen(tensor.format))
    data = None if values is None else values.numpy().tobytes()
    return Operand(form, tensor.original_shape, tensor.storage_shape, data)


def _call_of(step: _Launch, definition: Definition) -> Call:
    """Returns the call that a handwritten entry makes. It may leave out the last inputs and attributes."""

    def operands(arguments: list[list[_Tensor]], parameters: Sequence[Parameter]) -> list[list[Operand]]:
        padded = arguments + [[]] * (len(parameters) - len(arguments))
        if len(padded) > len(parameters):
            raise _CallError(_INVALID_ARGUMENT, f"the entry passes more tensors than {step.operator} has")
        return [[_operand(tensor, definition) for tensor in tensors] for tensors in padded]

    given = itertools.chain(step.attributes, itertools.repeat(None))
    attributes = list(map(_attribute, definition.attributes, given))
    inputs = operands(step.inputs, definition.inputs)
    return Call(inputs, operands(step.outputs, definition.outputs), attributes, skips_absent=True)


class _Executor:
    """The work of one call. Methods that list a step return the numbers that host/aclnn.cpp expects."""

    def __init__(self) -> None:
        self.work: list[Callable[[], object]] = []
        self._buffers: dict[int, torch.Tensor] = {}

    def _tensor(self, described: _Tensor) -> torch.Tensor:
        dtype = dtype_of(described.type)
        if (values := described.on_host()) is not None:
            return values.to("npu")
        if 0 in described.shape:
            return torch.empty(described.shape, dtype=dtype, device="npu")
        if described.buffer:
            if described.buffer not in self._buffers:
                self._buffers[described.buffer] = torch.empty(described.shape, dtype=dtype, device="npu")
            return self._buffers[described.buffer].as_strided(described.shape, described.strides, described.offset)
        storage = StorageFinder(()).find(described.storage)
        if storage is None:
            raise _CallError(_INVALID_ARGUMENT, f"a tensor of shape {described.shape} is not in the device's memory")
        offset = described.offset + (described.storage - storage.data_ptr()) // dtype.itemsize
        span = offset + 1 + sum((size - 1) * stride for size, stride in zip(described.shape, described.strides))
        if span * dtype.itemsize > storage.nbytes():
            raise _CallError(_INVALID_ARGUMENT, f"a tensor of shape {described.shape} is larger than its storage")
        view = torch.empty(0, dtype=dtype, device=storage.device)
        # `.data` starts a new count of writes, which `set_` has just raised.
        return view.set_(storage, offset, described.shape, described.strides).data

    def add_copy(self, step: _Copy) -> list[int]:
        source = self._tensor(step.source)
        target = self._tensor(step.target)
        if source.dtype != target.dtype or source.numel() != target.numel():
            forms = (f"{name_of(each.type)} {each.shape}" for each in (step.source, step.target))
            raise _CallError(_INVALID_ARGUMENT, f"ViewCopy cannot copy {' to '.join(forms)}")
        if source.data_ptr() != target.data_ptr() or source.stride() != target.stride():
            self.work.append(lambda: target.copy_(source.reshape(target.shape)))
        return []

    def add_clearing(self, step: _Clear) -> list[int]:
        self.work.append(self._tensor(step.target).zero_)
        return []

    def add_launch(self, step: _Launch) -> list[int]:
        operator = ENTRIES.projects[step.project].operator(step.operator)
        definition = operator.definition
        plan = operator.plan(_call_of(step, definition))
        if plan is None:
            return [0]
        absent: list[list[_Tensor]] = [[]] * len(definition.parameters)
        inputs = (step.inputs + absent)[: len(definition.inputs)]
        tensors = [list(map(self._tensor, members)) for members in inputs + step.outputs + absent]
        self.work.append(lambda: plan.run(tensors))
        return [plan.workspace_size]

    def add_generated(self, step: _Generated) -> list[int]:
        operator = ENTRIES.projects[step.project].operator(step.operator)
        definition = operator.definition
        names = (each.name for each in entry_parameters(definition, step.version))
        given = dict(zip(names, step.arguments))
        described = [self._given(each, given.get(each.name, []), definition) for each in definition.parameters]
        tensors = [[tensor for tensor, _ in members] for members in described]
        operands = [[operand for _, operand in members] for members in described]
        attributes = [_attribute(each, given.get(each.name)) for each in definition.attributes]
        count = len(definition.inputs)
        plan = operator.plan(Call(operands[:count], operands[count:], attributes))
        if plan is None:
            return [0]
        self.work.append(lambda: plan.run_on_views(tensors))
        return [plan.workspace_size]

    def _given(
        self, parameter: Parameter, argument: _Argument, definition: Definition
    ) -> list[tuple[torch.Tensor, Operand]]:
        """Returns each tensor of a generated entry's argument, with what the tiling sees of it."""
        if isinstance(argument, _Value):
            dtype = _ARRAY_DTYPES[host_array_kind(parameter)]
            values = torch.tensor(argument.data, dtype=torch.uint8, device="cpu").view(dtype)
            operand = Operand(Form(number_of(dtype)), values.shape, values.shape, bytes(argument.data))
            return [(values.to("npu"), operand)]
        if not argument and not parameter.is_optional:
            raise _CallError(_NULL_ARGUMENT, f"`{parameter.name}` is required, but it is null")
        return [
            (self._tensor(each), replace(_operand(each, definition), shape=each.shape, storage_shape=each.shape))
            for each in argument
        ]


def _inferred_shapes(step: _Infer) -> list[int]:
    operator = ENTRIES.projects[step.project].operator(step.operator)
    outputs = operator.inferred(_call_of(step, operator.definition))
    return [number for members in outputs for each in members for number in (len(each.shape), *each.shape)]


class _OfThread(threading.local):
    def __init__(self) -> None:
        self.reports: list[str] = []
        # The last answer, which C++ reads after Python has returned it.
        self.answer: object = None


class Executors:
    """The other side of host/aclnn.cpp. A refusal of the operator, a fault and a gap leave as exceptions."""

    def __init__(self) -> None:
        self._executors: dict[int, _Executor] = {}
        self._thread = _OfThread()

    def do(self, text: bytes) -> "ctypes.Array[ctypes.c_int64]":
        """Does one step. Returns its status, and then its numbers."""
        __tracebackhide__ = True
        try:
            words = [0, *self._do(_DECODER.decode(text.decode(errors="replace")))]
        except _CallError as error:
            self._thread.reports.append(str(error))
            words = [error.status]
        answer = self._thread.answer = (ctypes.c_int64 * len(words))(*words)
        return answer

    def take_recent_error(self) -> "ctypes.Array[ctypes.c_char]":
        text = self._thread.answer = ctypes.create_string_buffer(
            "\n".join(self._thread.reports[-_MOST_REPORTS:]).encode()
        )
        self._thread.reports.clear()
        return text

    def _do(self, step: _Step) -> list[int]:
        __tracebackhide__ = True
        if isinstance(step, _Report):
            self._thread.reports.append(step.text)
        elif isinstance(step, _Drop):
            self._executors.pop(step.executor, None)
        elif isinstance(step, _Run):
            if step.given_bytes < step.needed_bytes:
                message = f"the workspace has {step.given_bytes} bytes, but the call needs {step.needed_bytes}"
                raise _CallError(_INVALID_ARGUMENT, message)
            for work in self._executors.pop(step.executor, _Executor()).work:
                work()
        else:
            with active_session().watching():
                return self._list(step)
        return []

    def _list(self, step: _Step) -> list[int]:
        if isinstance(step, _Infer):
            return _inferred_shapes(step)
        executor = self._executors.setdefault(step.executor, _Executor())
        if isinstance(step, _Copy):
            return executor.add_copy(step)
        if isinstance(step, _Clear):
            return executor.add_clearing(step)
        if isinstance(step, _Launch):
            return executor.add_launch(step)
        assert isinstance(step, _Generated)
        return executor.add_generated(step)
