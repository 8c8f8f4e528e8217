"""Writes the Python source of one kernel, moving each computation as far out of loops as its operands allow.

The generated code has these names in scope: `launch`, with its memory's `load`, `store` and `update`; `hits`, for
coverage; the grid's sizes; and for each program its ids, its `undefined` labels and its `overflows`.
Text from a kernel never enters the source: whatever is not a number is passed in by `bind`.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ascend_sim import _core
from ascend_sim._session.findings import Location
from ascend_sim._triton.executor import overflow, undefined
from ascend_sim._triton.executor.values import Scope, Shape, Value, register_type
from ascend_sim._triton.ir.types import Type


@dataclass(frozen=True)
class Hazard:
    """Lanes that an operation itself can leave undefined. `lanes` takes the operands and gives a mask or None."""

    lanes: Callable[..., Any]
    origin: undefined.Origin
    guard: str = "True"
    applies: Callable[[Any], bool] = lambda launch: True
    locate: Callable[..., Location | None] | None = None  # takes the operands, and gives a better line for the origin


class Writer:
    """Collects the lines of the generated code, and the objects that they name."""

    def __init__(self, tracks_overflow: bool) -> None:
        self.tracks_overflow = tracks_overflow
        self.has_launch = True
        self.location: Location | None = None
        self.namespace: dict[str, Any] = {"np": np, "expand": _core.expand, "carry": undefined.carry}
        self.launch_scope = Scope(0)
        self.program_scope = Scope(1)
        self._open = [self.launch_scope, self.program_scope]
        self._numbers = itertools.count()
        self._bound: dict[int, str] = {}
        self._constants: dict[tuple[str, bytes], str] = {}

    @property
    def scope(self) -> Scope:
        return self._open[-1]

    def fresh_name(self) -> str:
        return f"v{next(self._numbers)}"

    def bind(self, thing: object) -> str:
        """Gives the name by which the generated code reaches a Python object."""
        if id(thing) not in self._bound:
            name = f"k{next(self._numbers)}"
            self._bound[id(thing)] = name
            self.namespace[name] = thing
        return self._bound[id(thing)]

    def emit(self, line: str) -> None:
        self.scope.lines.append(line)

    @contextlib.contextmanager
    def block(self, header: str) -> Iterator[None]:
        """Opens an indented block, such as the body of a loop."""
        # The header is written last, so that what moves out of the block lands before it.
        self._open.append(Scope(len(self._open)))
        yield
        inner = self._open.pop()
        self.scope.lines += [header, *(f" {line}" for line in inner.lines or ["pass"])]

    def constant(self, number: Any, type: Type) -> Value:
        """Returns a constant, which the code can name both as a scalar and as an array."""
        array = np.asarray(number, register_type(type))
        scalar = array.item() if type.is_integer else array[()]
        name = self._constants.setdefault((array.dtype.name, array.tobytes()), self.fresh_name())
        self.namespace[name] = scalar
        self.namespace[f"{name}a"] = array
        return Value(name, type, None, self.launch_scope, constant=scalar)

    def variable(self, type: Type) -> Value:
        """A variable that statements assign; it always holds its whole shape."""
        return Value(self.fresh_name(), type, type.shape or None, self.scope, may_be_undefined=True)

    def array(self, value: Value) -> str:
        """The name of an array for the value: a scalar becomes one with no axes."""
        if value.extent is not None:
            return value.name
        if value.constant is not None:
            return f"{value.name}a"
        code = f"np.asarray({value.name},{self.bind(register_type(value.type))})"
        return self.compute(code, [replace(value, may_be_undefined=False)], value.type, ()).name

    def whole(self, value: Value) -> Value:
        """The value as an array of its type's shape."""
        shape = value.type.shape
        if value.extent == (shape or None):
            return value
        code = f"expand({self.array(value)},{shape})"
        return self.compute(code, [value], value.type, shape, exact=overflow.ExactForm(lambda x: x), moves=True)

    def compute(
        self,
        code: str,
        operands: Sequence[Value],
        type: Type,
        extent: Shape | None,
        *,
        rule: undefined.Rule = undefined.any_operand,
        exact: overflow.ExactForm | None = None,
        hazards: Sequence[Hazard] = (),
        then: str = "",
        moves: bool = False,
    ) -> Value:
        """Assigns an expression with no effects that cannot raise. `then` is a further line on the result, `{0}`."""
        for scope in reversed(self._open):
            if code in scope.computed:
                return scope.computed[code].typed(type)
        tracks = exact is not None and self.tracks_overflow and type.is_integer
        scope = self._home(operands, per_program=bool(hazards) or tracks)
        may_be_undefined = bool(hazards) or any(operand.may_be_undefined for operand in operands)
        result = Value(self.fresh_name(), type, extent, scope, may_be_undefined)
        scope.computed[code] = result
        names = [operand.name for operand in operands]
        listed = ",".join(names)
        scope.lines.append(f"{result.name}={code}")
        if then:
            scope.lines.append(then.format(result.name))
        if may_be_undefined:
            scope.lines.append(
                f"if undefined:{self.bind(undefined.flow(rule, [result.name], names, moves))}(undefined,{listed})"
            )
        if self.has_launch:
            for hazard in hazards:
                check = f"launch.check_hazard({self.bind(hazard)},'{result.name}',{listed})"
                scope.lines.append(f"if {hazard.guard}:{check}")
        if exact is not None and tracks:
            step = overflow.flow(exact, result.name, names, self.location)
            guard = "" if exact.may_wrap else "if overflows:"
            scope.lines.append(f"{guard}{self.bind(step)}(overflows,{result.name},{listed})")
        return result

    def assign(self, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        """Assigns all targets at once, together with their labels and overflows."""
        pairs = []
        for target, source in zip(targets, sources, strict=True):
            if target.name != source.name:
                pairs.append((target.name, self.whole(source).name))
        if not pairs:
            return
        into, out_of = zip(*pairs)
        self.emit(f"{','.join(into)}={','.join(out_of)}")
        self.emit(f"if undefined:carry(undefined,{into},{out_of})")
        if self.tracks_overflow:
            self.emit(f"if overflows:carry(overflows,{into},{out_of})")

    def _home(self, operands: Sequence[Value], per_program: bool) -> Scope:
        """Returns the outermost open scope in which all the operands exist."""
        home = self.program_scope if per_program else self.launch_scope
        for operand in operands:
            if operand.scope not in self._open:
                return self.scope
            if operand.scope.depth > home.depth:
                home = operand.scope
        return home

    def finish(self, parameters: Sequence[str]) -> Callable[..., Any]:
        """Gives the function that binds a launch and returns the function of one program."""
        source = [
            f"def main(launch,hits,grid0,grid1,grid2,{','.join(parameters)}):",
            " load,store,update=launch.memory.access_functions()",
            *(f" {line}" for line in self.launch_scope.lines),
            " def program(id0,id1,id2,undefined,overflows):",
            *(f"  {line}" for line in self.program_scope.lines),
            " return program",
        ]
        return self._define(source)

    def finish_function(self, parameters: Sequence[str], results: Sequence[str]) -> Callable[..., Any]:
        """Gives what was written as a pure function, outside any launch."""
        body = ["undefined=None", "hits={}", *self.launch_scope.lines, *self.program_scope.lines]
        return self._define(
            [f"def main({','.join(parameters)}):", *(f" {line}" for line in body), f" return [{','.join(results)}]"]
        )

    def _define(self, source: Sequence[str]) -> Callable[..., Any]:
        exec(compile("\n".join(source), "<simulated kernel>", "exec"), self.namespace)
        function: Callable[..., Any] = self.namespace["main"]
        return function
