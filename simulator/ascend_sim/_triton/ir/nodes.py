"""The typed form of a TTIR module."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ascend_sim._session.findings import Location
from ascend_sim._triton.ir.types import Type


@dataclass(eq=False)
class Variable:
    """A value that is assigned once: the result of an operation or the argument of a block."""

    type: Type
    is_used: bool = False


@dataclass(eq=False)
class Operation:
    """One operation, such as `tt.load`. A loop, a branch or a function has its code in `regions`."""

    name: str
    operands: list[Variable]
    results: list[Variable] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    regions: list["Region"] = field(default_factory=list)
    successors: list[str] = field(default_factory=list)
    location: Location | None = None
    column: int = 0

    @property
    def type(self) -> Type:
        return self.results[0].type


@dataclass(eq=False)
class Block:
    """Operations that run in order. The last one says where to go next."""

    label: str
    arguments: list[Variable] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)


@dataclass(eq=False)
class Region:
    """The blocks of a function's body, of a loop's body, or of one arm of a branch."""

    blocks: list[Block] = field(default_factory=list)

    def walk(self) -> Iterator[Operation]:
        """Gives every operation, each before those that are nested in it."""
        for block in self.blocks:
            for operation in block.operations:
                yield operation
                for region in operation.regions:
                    yield from region.walk()


@dataclass(frozen=True)
class Module:
    """A kernel's entry function, and the body of each function by name."""

    entry: Operation
    functions: dict[str, Region]

    def walk(self) -> Iterator[Operation]:
        for body in self.functions.values():
            yield from body.walk()

    def reachable(self, region: Region) -> Iterator[Operation]:
        """The operations of a region and of the functions that it calls."""
        for operation in region.walk():
            yield operation
            if operation.name == "tt.call":
                yield from self.reachable(self.functions[operation.attributes["callee"]])
