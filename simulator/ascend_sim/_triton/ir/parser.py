"""Parses MLIR's generic form, which has one operation on each line and is the same for every Triton."""

import re
from collections import ChainMap

from ascend_sim._session.findings import Location, Unsupported
from ascend_sim._triton.ir.attributes import parse_attributes, split_list, unquote
from ascend_sim._triton.ir.nodes import Block, Module, Operation, Region, Variable
from ascend_sim._triton.ir.types import parse_type

_BRACED = r'\{((?:"(?:[^"\\]|\\.)*"|\{[^{}"]*\}|[^{}"])*)\}'
_HEAD = re.compile(rf'(?:(%[^=]*) = )?"([\w.]+)"\(([^)]*)\)(?:\[([^\]]*)\])?(?: <{_BRACED}>)?')
_TAIL = re.compile(rf"(?: {_BRACED})? : \([^()]*\) -> (\([^()]*\)|.*?)(?: (loc\(.*\)))?")
_LABEL = re.compile(r"(\^\w+)(?:\((.*)\))?:(?:\s*//.*)?")
_ALIAS = re.compile(r"^(#loc\d*) = (.*)$", re.MULTILINE)
_POSITION = re.compile(r'("(?:[^"\\]|\\.)*")(?::(\d+):(\d+))?|(#loc\d*)')


class SourcePositions:
    """Resolves `loc(...)` texts. Of a chain of call sites it gives the innermost position."""

    def __init__(self, text: str) -> None:
        self._aliases = dict(_ALIAS.findall(text))
        self._resolved: dict[str, tuple[Location, int] | None] = {}

    def resolve(self, text: str) -> tuple[Location, int] | None:
        """Returns the line and the column, or None if the position is unknown."""
        if text not in self._resolved:
            self._resolved[text] = self._innermost(text)
        return self._resolved[text]

    def _innermost(self, text: str) -> tuple[Location, int] | None:
        for file, line, column, alias in _POSITION.findall(text):
            if line:
                return Location(unquote(file), int(line)), int(column)
            if alias and (position := self.resolve(self._aliases.get(alias, ""))):
                return position
        return None


class _Parser:
    """Reads the lines of one module, and keeps the variables that are in scope."""

    def __init__(self, text: str) -> None:
        self._positions = SourcePositions(text)
        self._lines = (line.strip() for line in text.split("\n") if line.strip() and line[0] != "#")
        self._variables: ChainMap[str, Variable] = ChainMap()

    def module(self) -> Module:
        functions = self._operation(next(self._lines)).regions[0].blocks[0].operations
        entry = next(function for function in functions if function.attributes.get("sym_visibility") == "public")
        return Module(entry, {function.attributes["sym_name"]: function.regions[0] for function in functions})

    def _operation(self, line: str) -> Operation:
        """Reads the operation that starts on this line, with its regions."""
        head = _HEAD.match(line)
        if head is None:
            raise Unsupported(f"this Triton prints TTIR that the simulator cannot read: {line}")
        results, name, operands, successors, properties = head.groups("")
        operation = Operation(name, [self._use(name) for name in operands.split(", ") if name])
        operation.successors = split_list(successors)
        rest = line[head.end() :]
        while rest in (" ({", "}, {"):
            region, rest = self._region()
            operation.regions.append(region)
        tail = _TAIL.fullmatch(rest.removeprefix("})"))
        if tail is None:
            raise Unsupported(f"this Triton prints TTIR that the simulator cannot read: {rest}")
        attributes, types, location = tail.groups("")
        operation.attributes = parse_attributes(properties) | parse_attributes(attributes)
        operation.results = [Variable(parse_type(text)) for text in split_list(types.strip("()"))]
        if position := self._positions.resolve(location):
            operation.location, operation.column = position
        self._variables.update(zip(_result_names(results), operation.results))
        return operation

    def _region(self) -> tuple[Region, str]:
        """Reads a region. Also returns the line that closes it, on which its operation goes on."""
        region = Region()
        self._variables = self._variables.new_child()
        while not (line := next(self._lines)).startswith("}"):
            if label := _LABEL.fullmatch(line):
                region.blocks.append(Block(label[1], [self._argument(text) for text in split_list(label[2] or "")]))
                continue
            if not region.blocks:
                region.blocks.append(Block("^bb0"))
            region.blocks[-1].operations.append(self._operation(line))
        self._variables = self._variables.parents
        return region, line

    def _argument(self, text: str) -> Variable:
        """Reads and defines one argument of a block, such as `%arg0: i32 loc(#loc)`."""
        name, _, rest = text.partition(": ")
        type_text, _, _ = rest.partition(" loc(")
        variable = Variable(parse_type(type_text))
        self._variables[name] = variable
        return variable

    def _use(self, name: str) -> Variable:
        variable = self._variables[name]
        variable.is_used = True
        return variable


def _result_names(text: str) -> list[str]:
    """Returns the names by which results are used. `%0:2` defines `%0#0` and `%0#1`."""
    names: list[str] = []
    for group in text.split(", "):
        name, _, count = group.partition(":")
        if count:
            names += [f"{name}#{index}" for index in range(int(count))]
        else:
            names.append(name)
    return names


def parse_module(text: str) -> Module:
    return _Parser(text).module()
