"""Finds the integer arguments whose value of 1 changes no result when Triton makes it a constant.

A constant is a Python number to the front end. It has no `.to`, it decides an `if` while compiling, and `//` rounds it
down. So only a few uses are known to be harmless, such as arithmetic with a tensor. With any other use, the kernel is
lowered with the constant, as on a device.
"""

import ast
import functools
import inspect
import re
from dataclasses import dataclass
from typing import Any

import triton.language as tl
from triton.runtime import JITFunction

from ascend_sim._triton.frontend.source import dotted_name

_DEEPEST_CALL = 8
_COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
_ALIKE_WITH_A_TENSOR = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, *_COMPARISONS)
_GIVE_TENSORS = (tl.arange, tl.load, tl.num_programs, tl.program_id)
_CONVERT_THEIR_ARGUMENTS = (tl.maximum, tl.minimum)
_SIZES_OF_A_BLOCK_POINTER = ("shape", "strides", "offsets")
_DEFINITION = re.compile(r'(%\w+) = "([\w.]+)"\((.*?)\).* : \((.*?)\) ->')
_NARROW_INTEGER = re.compile(r"i(1|8|16)\b")


@dataclass(frozen=True)
class _Value:
    """What is known of an expression."""

    is_tensor: bool = False
    is_constexpr: bool = False  # and so not a bare Python number, which fails on the left of a constexpr
    ones: frozenset[str] = frozenset()  # the kernel's arguments that this constant is computed from
    is_one: bool = False
    is_positive: bool = False


_TENSOR = _Value(is_tensor=True)
_OTHER = _Value()


def _constexpr(value: object) -> _Value:
    return _Value(is_constexpr=True, is_positive=isinstance(value, int) and value > 0)


@functools.lru_cache(maxsize=256)
def _definition(source: str) -> tuple[ast.FunctionDef, frozenset[str], frozenset[str]]:
    """Parses a function. Also gives the names that it assigns, and those of them that may hold a constant."""
    function = ast.parse(source).body[0]
    assert isinstance(function, ast.FunctionDef)
    assigned = set()
    constants: set[str] = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            assigned.add(node.id)
        is_unrolled = isinstance(node, ast.For) and not _is_range(node.iter)
        if is_unrolled or isinstance(node, (ast.AnnAssign, ast.comprehension, ast.NamedExpr)):
            target = node.target  # type: ignore[attr-defined]
            constants.update(each.id for each in ast.walk(target) if isinstance(each, ast.Name))
    return function, frozenset(assigned), frozenset(constants)


def _is_range(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and dotted_name(node.func) in (("range",), ("tl", "range"))


class _Reader:
    """Reads one function, and adds to `needed` each argument that must stay a constant."""

    def __init__(self, function: Any, parameters: dict[str, _Value], needed: set[str], depth: int) -> None:
        self._globals = function.fn.__globals__
        self._needed = needed
        self._depth = depth
        self._definition, assigned, constants = _definition(function.src)
        self._names = dict.fromkeys(assigned - constants, _TENSOR) | parameters | dict.fromkeys(constants, _OTHER)
        for name in assigned.intersection(parameters):
            needed.update(parameters[name].ones)

    def read(self) -> None:
        for statement in self._definition.body:
            self._use(statement)

    def _use(self, node: ast.AST) -> None:
        """Reads a node whose value may be used in any way."""
        self._needed.update(self._value(node).ones)

    def _convert(self, node: ast.AST) -> None:
        """Reads a node whose value, or each item of it, is made a tensor at once."""
        for item in node.elts if isinstance(node, (ast.Tuple, ast.List)) else [node]:
            self._value(item)

    def _value(self, node: ast.AST) -> _Value:
        match node:
            case ast.Name(id=name):
                return self._names.get(name, _OTHER)
            case ast.Constant(value=literal):
                return _constexpr(literal)
            case ast.BinOp(left, operator, right):
                return self._arithmetic(self._value(left), operator, self._value(right))
            case ast.AugAssign(target, operator, value):
                self._arithmetic(self._value(target), operator, self._value(value))
            case ast.Compare(left, [comparison], [right]) if isinstance(comparison, _COMPARISONS):
                return self._arithmetic(self._value(left), comparison, self._value(right))
            case ast.Subscript(value, index):
                self._use(index)
                return self._part_of(value)
            case ast.Call():
                return self._call(node)
            case ast.Assign([ast.Tuple()], value) | ast.Return(value) if value is not None:
                self._convert(value)
            case ast.Assign([ast.Name()], value):
                self._value(value)
            case ast.For(iter=ast.Call() as call) if _is_range(call):
                for bound in call.args[:2]:
                    self._value(bound)
                for other in (*call.args[2:], *call.keywords, *node.body, *node.orelse):
                    self._use(other)
            case _:
                for child in ast.iter_child_nodes(node):
                    self._use(child)
        return _OTHER

    def _part_of(self, node: ast.expr) -> _Value:
        """Reads what is indexed or converted. Only a tensor can be."""
        whole = self._value(node)
        self._needed.update(whole.ones)
        return _TENSOR if whole.is_tensor else _OTHER

    def _arithmetic(self, left: _Value, operator: ast.AST, right: _Value) -> _Value:
        ones = left.ones | right.ones
        if left.is_tensor or right.is_tensor:
            if not isinstance(operator, _ALIKE_WITH_A_TENSOR):
                self._needed.update(ones)
            return _TENSOR
        # Python's integers grow and round otherwise than a tensor's, but not in these operations.
        is_exact = isinstance(operator, (ast.Add, ast.Sub))
        is_exact |= isinstance(operator, ast.Mult) and (left.is_one or right.is_one)
        is_exact |= isinstance(operator, (ast.FloorDiv, ast.Mod)) and left.is_positive and right.is_positive
        if not (left.is_constexpr and is_exact):
            self._needed.update(ones)
        return _Value(is_constexpr=left.is_constexpr, ones=ones)

    def _callee(self, node: ast.expr) -> object:
        first, *attributes = dotted_name(node) or ("",)
        found = None if first in self._names else self._globals.get(first)
        for attribute in attributes:
            found = vars(found).get(attribute) if inspect.ismodule(found) else None
        return found

    def _call(self, call: ast.Call) -> _Value:
        callee = self._callee(call.func)
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        if callee is tl.cdiv:
            return self._divide_up(list(map(self._value, arguments)))
        if any(callee is each for each in _CONVERT_THEIR_ARGUMENTS):
            for argument in arguments:
                self._value(argument)
            return _TENSOR
        if isinstance(callee, JITFunction):
            self._call_function(callee, call)
            return _OTHER
        sizes = []
        if callee is tl.make_block_ptr:
            sizes = [*call.args[1:4], *(each.value for each in call.keywords if each.arg in _SIZES_OF_A_BLOCK_POINTER)]
        for argument in arguments:
            if argument in sizes:
                self._convert(argument)
            else:
                self._use(argument)
        if isinstance(call.func, ast.Attribute) and call.func.attr == "to":
            return self._part_of(call.func.value)
        self._use(call.func)
        return _TENSOR if any(callee is each for each in _GIVE_TENSORS) else _OTHER

    def _divide_up(self, values: list[_Value]) -> _Value:
        """Reads `tl.cdiv`, which gives a bare Python number for two constants."""
        if any(value.is_tensor for value in values):
            return _TENSOR
        ones = frozenset(name for value in values for name in value.ones)
        if not all(value.is_positive for value in values):
            self._needed.update(ones)
        return _Value(ones=ones)

    def _call_function(self, callee: Any, call: ast.Call) -> None:
        """Follows constants into another function of Triton's."""
        given = dict(zip(callee.arg_names, map(self._value, call.args)))
        given |= {keyword.arg: self._value(keyword.value) for keyword in call.keywords}
        ones = {name for value in given.values() for name in value.ones}
        is_plain = None not in given and not any(isinstance(argument, ast.Starred) for argument in call.args)
        if not is_plain or self._depth == _DEEPEST_CALL:
            self._needed.update(ones)
        elif ones:
            for parameter in callee.params:
                if parameter.is_constexpr:
                    self._needed.update(given.get(parameter.name, _OTHER).ones)
            parameters = dict.fromkeys(callee.arg_names, _OTHER) | given
            _Reader(callee, parameters, self._needed, self._depth + 1).read()


def harmless_ones(source: Any) -> frozenset[str]:
    """Gives the arguments of a specialisation that Triton made the constant 1, and that may as well be passed."""
    parameters = {}
    for parameter in source.fn.params:
        name = parameter.name
        if name not in source.constants:
            parameters[name] = _TENSOR
        elif not parameter.is_constexpr and source.signature.get(name) == "i32" and source.constants[name] == 1:
            parameters[name] = _Value(is_constexpr=True, ones=frozenset([name]), is_one=True, is_positive=True)
        else:
            parameters[name] = _constexpr(source.constants[name])
    ones = frozenset(name for name, value in parameters.items() if value.is_one)
    needed: set[str] = set()
    if ones:
        _Reader(source.fn, parameters, needed, depth=0).read()
    return ones - needed


@functools.lru_cache(maxsize=256)
def may_widen(ttir: str) -> bool:
    """Says whether a kernel converts an integer to a float, or widens a narrow one.

    An argument that meets a narrow tensor makes it compute in a wider type, and a constant does not.
    """
    constants = set()
    for result, operation, operand, operand_type in _DEFINITION.findall(ttir):
        is_widening = operation in ("arith.extsi", "arith.extui") and _NARROW_INTEGER.search(operand_type)
        if operation == "arith.constant" or operand in constants:
            constants.add(result)
        elif is_widening or operation in ("arith.sitofp", "arith.uitofp"):
            return True
        else:
            constants.discard(result)
    return False
