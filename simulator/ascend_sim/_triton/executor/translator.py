"""Walks a TTIR module and has the table translate each operation into numpy code."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ascend_sim._session.coverage import Branch, CoverageBlock
from ascend_sim._session.findings import Location, Unsupported
from ascend_sim._session.session import Session
from ascend_sim._triton.executor import pointers, suspects
from ascend_sim._triton.executor.atomics import Atomics
from ascend_sim._triton.executor.hint_search import find_hints, has_unplaced_hints
from ascend_sim._triton.executor.hints import Hint
from ascend_sim._triton.executor.provenance import Provenance
from ascend_sim._triton.executor.table import TRANSLATIONS
from ascend_sim._triton.executor.values import ADDRESS, AnyValue, Pointer, Value
from ascend_sim._triton.executor.writer import Writer
from ascend_sim._triton.ir.nodes import Block, Operation, Variable
from ascend_sim._triton.ir.types import Type
from ascend_sim._triton.lowered import Lowered


@dataclass(frozen=True)
class Access:
    """A load, store or atomic. Operands are named by their variables; those of the address have a scale in bytes."""

    verb: str
    operation: Operation
    location: Location | None
    address: tuple[tuple[str, int], ...]
    mask: str | None
    written: tuple[str, ...]
    fill: str | None
    result: str | None
    synchronising: bool
    accumulates: bool  # it puts what it read back into memory, as an atomic sum does
    has_loaded_address: bool  # it writes where a table says, as to the slots of a cache


@dataclass
class Translated:
    """The generated code of a kernel. `bind` takes a launch's arguments and returns the function of a program."""

    bind: Callable[..., Any] = field(init=False)
    accesses: list[Access] = field(default_factory=list)
    coverage_blocks: list[CoverageBlock] = field(default_factory=list)
    pauses: bool = False  # its programs are generators, which yield at barriers and in `while` loops


def _note_not_checked(reason: str) -> None:
    assert Session.active is not None
    Session.active.record.note_not_checked(reason)


class Translator(Writer):
    """Translates one kernel. The functions in `operations` get it as their first argument."""

    def __init__(self, kernel: Lowered, provenance: Provenance, atomics: Atomics, tracks_overflow: bool) -> None:
        super().__init__(tracks_overflow)
        self.kernel = kernel
        self.provenance = provenance
        self.atomics = atomics
        self.output = Translated()
        self.values: dict[Variable, AnyValue] = {}
        self.coverage_block = CoverageBlock()
        self._hints: dict[Variable, list[Hint]] = {}

    def translate(self) -> Translated:
        """Translates the entry function, with every call inlined."""
        self._hints = find_hints(self.kernel.module, self.provenance)
        if has_unplaced_hints(self.kernel.module):
            self.note_not_checked(f"a hint in {self.kernel.name}: Triton does not record which value it is about")
        body = self.kernel.module.entry.regions[0]
        parameters = [self.parameter(argument.type) for argument in body.blocks[0].arguments]
        with self.covered():
            TRANSLATIONS["tt.func"](self, body, parameters, [])
        self.output.bind = self.finish([value.name for value in pointers.flatten(self, parameters)])
        return self.output

    def note_not_checked(self, reason: str) -> None:
        """Makes each launch list something as not checked."""
        self.launch_scope.lines.append(f"{self.bind(_note_not_checked)}({self.bind(reason)})")

    def parameter(self, type: Type) -> AnyValue:
        value = Value(self.fresh_name(), type if type.pointee is None else ADDRESS, None, self.launch_scope)
        return value if type.pointee is None else Pointer(type, value)

    def run(self, block: Block, arguments: Sequence[AnyValue] = ()) -> list[AnyValue]:
        """Translates a block up to its terminator, and gives the terminator's operands."""
        self._give_values(zip(block.arguments, arguments, strict=True))
        caller = self.location
        for operation in block.operations[:-1]:
            self.visit(operation, caller)
            try:
                if operation.name not in TRANSLATIONS:
                    raise Unsupported(f"the simulator lacks the operation {operation.name}")
                results = TRANSLATIONS[operation.name](self, operation, *map(self.values.get, operation.operands))
            except Unsupported as error:
                raise Unsupported(error.reason, error.location or self.location) from None
            values: Sequence[Any] = results if isinstance(results, Sequence) else [results]
            self._give_values(zip(operation.results, values))
        self.location = caller
        return [self.values[operand] for operand in block.operations[-1].operands]

    def _give_values(self, pairs: Iterable[tuple[Variable, AnyValue]]) -> None:
        for variable, value in pairs:
            hints = self._hints.get(variable)
            self.values[variable] = suspects.with_hints(self, value, hints) if hints else value

    def visit(self, operation: Operation, caller: Location | None) -> None:
        """Moves to an operation's line. Inside Triton's own library, the line stays at the user's call."""
        if operation.location is None or self.kernel.is_library(operation.location.file):
            self.location = caller
        else:
            self.location = operation.location
            self.coverage_block.lines.add(operation.location)

    @contextlib.contextmanager
    def covered(self, operation: Operation | None = None, arm: str = "") -> Iterator[None]:
        """Starts a block of code that runs as a whole, as an arm of the operation if one is given."""
        outer = self.coverage_block
        location = operation.location if operation else None
        is_users = location is not None and not self.kernel.is_library(location.file)
        self.coverage_block = CoverageBlock(Branch(location, arm) if location and is_users else None)
        self.emit(f"hits[{len(self.output.coverage_blocks)}]=1")
        self.output.coverage_blocks.append(self.coverage_block)
        yield
        self.coverage_block = outer

    def declare(self, variables: Sequence[Variable]) -> list[AnyValue]:
        return [pointers.declare(self, variable.type) for variable in variables]

    def move(self, targets: Sequence[AnyValue], sources: Sequence[AnyValue]) -> None:
        self.assign(pointers.flatten(self, targets), pointers.flatten(self, sources))

    def here(self, declared: Sequence[AnyValue]) -> list[AnyValue]:
        """The same variables, pinned to the current block, out of which nothing computed from them may move."""
        return pointers.regroup(declared, (replace(v, scope=self.scope) for v in pointers.flatten(self, declared)))

    def require_defined(self, values: Sequence[Value], use: str) -> None:
        if names := tuple(value.name for value in values if value.may_be_undefined):
            self.emit(f"if undefined:launch.uses.require_defined({names},True,'{use}',{self.bind(self.location)})")
