"""Constants, wrapping integer arithmetic, comparisons and selection."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_sim._session.findings import Unsupported
from ascend_sim._triton.executor import pointers, undefined
from ascend_sim._triton.executor.operations.elementwise import ROUND, call, elementwise, from_bits, unsigned
from ascend_sim._triton.executor.overflow import Cause, ExactForm
from ascend_sim._triton.executor.table import translates
from ascend_sim._triton.executor.translator import Translator
from ascend_sim._triton.executor.values import AnyValue, Array, BlockPointer, Pointer, Value, register_type, wrap
from ascend_sim._triton.executor.writer import Hazard
from ascend_sim._triton.ir.nodes import Operation
from ascend_sim._triton.ir.types import Type

_RING = {"arith.addi": ("+", operator.add), "arith.subi": ("-", operator.sub), "arith.muli": ("*", operator.mul)}
_BITWISE = {"arith.andi": "&", "arith.ori": "|", "arith.xori": "^"}
_COMPARISONS = ["==", "!=", "<", "<=", ">", ">=", "<", "<=", ">", ">="]
_UFUNCS = {
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "&": "bitwise_and",
    "|": "bitwise_or",
    "^": "bitwise_xor",
    "==": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}
_FIRST_UNSIGNED_COMPARISON = 6
_SIGNED_ORDER = {2: operator.lt, 3: operator.le, 4: operator.gt, 5: operator.ge}
_LOGIC = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
# Strides and sizes this large are even, and the multipliers of hashes are odd.
_HASH_MULTIPLIERS_FROM = 1_000_000
_EXACT_IN_FP32 = 1 << 24


def _on_unsigned(function: Callable[[Array, Array], Any]) -> Callable[[Array, Array], Array]:
    return lambda a, b: np.asarray(function(unsigned(a), unsigned(b))).view(a.dtype)


def _high_product(a: Array, b: Array) -> Array:
    wide = object if a.itemsize == 8 else np.uint64
    return np.asarray(a.astype(wide) * b.astype(wide) >> np.asarray(8 * a.itemsize, wide)).astype(a.dtype)


def _truncated_quotient(a: Array, b: Array) -> Any:
    return (a - np.fmod(a, b)) // b


# The function of arrays, and where it pays, an expression for Python integers.
_OTHERS: dict[str, tuple[Callable[..., Any], str | None]] = {
    "arith.maxsi": (np.maximum, "({0} if {0}>{1} else {1})"),
    "arith.minsi": (np.minimum, "({0} if {0}<{1} else {1})"),
    "arith.maxui": (_on_unsigned(np.maximum), None),
    "arith.minui": (_on_unsigned(np.minimum), None),
    "arith.shrsi": (np.right_shift, "{0}>>({1}&255)"),
    "arith.shrui": (_on_unsigned(np.right_shift), None),
    "tt.mulhiui": (_on_unsigned(_high_product), None),
    "math.absi": (np.abs, None),
}
_DIVISIONS: dict[str, tuple[Callable[..., Any], str | None]] = {
    "arith.divsi": (_truncated_quotient, "//"),
    "arith.remsi": (np.fmod, "%"),
    "arith.divui": (_on_unsigned(np.floor_divide), "//"),
    "arith.remui": (_on_unsigned(np.remainder), "%"),
}


@translates("arith.constant")
def _constant(translator: Translator, operation: Operation) -> Value:
    """Makes a constant. MLIR prints some floats, such as infinity, as their bits in hex."""
    number = operation.attributes["value"]
    type = operation.type
    if isinstance(number, list) or (type.is_integer and isinstance(number, str)):
        raise Unsupported("the simulator lacks block constants whose lanes differ")
    if type.is_integer:
        return translator.constant(number if type.bits == 1 else wrap(number, type.bits), type)
    register_type(type)
    if str(number).startswith("0x"):
        bits = np.asarray(int(number, 16), f"u{type.item_size}")
        if type.is_narrow_float:
            return translator.constant(from_bits(type, bits), type)
        return translator.constant(bits.view(f"f{type.item_size}"), type)
    if type.is_narrow_float:
        return translator.constant(ROUND[type.element](float(number)), type)
    return translator.constant(float(number), type)


@translates("ub.poison")
def _poison(translator: Translator, operation: Operation) -> AnyValue:
    """The front end's placeholder, for loop counters and unreachable returns. It is never read."""
    declared = translator.declare(operation.results)
    zeros = (translator.constant(0, part.type) for part in pointers.flatten(translator, declared))
    return pointers.regroup(declared, map(translator.whole, zeros))[0]


@translates("tt.get_program_id", "tt.get_num_programs")
def _grid(translator: Translator, operation: Operation) -> Value:
    axis = int(operation.attributes["axis"])
    if operation.name == "tt.get_program_id":
        return Value(f"id{axis}", operation.type, None, translator.program_scope)
    return Value(f"grid{axis}", operation.type, None, translator.launch_scope)


def _widened(translator: Translator, value: Value) -> Value:
    """An i1 as a signed i8, since numpy's arithmetic on bools does not wrap."""
    if value.type.bits > 1:
        return value
    return elementwise(translator, value.type.of("i8"), [value], "-{0}.astype(np.int8)", scalar="-{0}")


def _is_hash_multiplier(value: Value) -> bool:
    return value.constant is not None and abs(value.constant) >= _HASH_MULTIPLIERS_FROM and value.constant % 2 == 1


def _arithmetic(translator: Translator, name: str, operation: Operation, operands: list[Value]) -> Value:
    """Translates an integer operation on operands of at least 8 bits."""
    type = operands[0].type
    if name in _RING:
        symbol, function = _RING[name]
        half = 1 << type.bits - 1
        is_hash = name == "arith.muli" and any(map(_is_hash_multiplier, operands))
        cause = Cause.HASH if is_hash else Cause.ARITHMETIC
        options: dict[str, Any] = {"exact": ExactForm(function, may_wrap=type.bits == 32, cause=cause)}
        options["native"] = _UFUNCS[symbol]
        if name == "arith.muli":
            options["rule"] = undefined.absorbed_by(0)
        if all(operand.extent is None for operand in operands):
            options["then"] = f"if not -{half}<={{0}}<{half}:{{0}}=({{0}}+{half})%{2 * half}-{half}"
        # The width is part of the text, so that sums of different widths are not taken for one another.
        return elementwise(
            translator, type, operands, f"{{0}}{symbol}{{1}}", scalar=f"{{0}}{symbol}{{1}}#{type.bits}", **options
        )
    if name == "arith.shli":
        return call(
            translator, type, operands, np.left_shift, exact=ExactForm(operator.lshift, may_wrap=type.bits == 32)
        )
    if name in _DIVISIONS:
        return _divide(translator, name, operation, *operands)
    function, scalar = _OTHERS[name]
    return call(translator, type, operands, function, scalar=scalar)


@translates(*_RING, *_OTHERS, *_DIVISIONS, "arith.shli")
def _integer(translator: Translator, operation: Operation, *operands: Value) -> Value:
    result = _arithmetic(translator, operation.name, operation, [_widened(translator, value) for value in operands])
    return result if operation.type.bits > 1 else elementwise(translator, operation.type, [result], "({0}&1)!=0")


def _zero_divisors(dividend: Any, divisor: Any) -> Any:
    return None if np.all(divisor) else np.equal(divisor, 0)


def _inexact_quotients(dividend: Any, divisor: Any) -> Any:
    """Gives the lanes in which a division in fp32 differs from the exact one."""
    if np.abs(dividend).max() <= _EXACT_IN_FP32:
        return None
    a = np.asarray(dividend, np.int32)
    b = np.asarray(divisor, np.int32)
    return (np.trunc(a.astype(np.float32) / b.astype(np.float32)) != _truncated_quotient(a, b)) & (b != 0)


def _divide(translator: Translator, name: str, operation: Operation, dividend: Value, divisor: Value) -> Value:
    """Translates a quotient or a remainder, with checks for a zero divisor and for Ascend's inexact division."""
    function, symbol = _DIVISIONS[name]
    type = dividend.type
    hazards = []
    if not divisor.constant:
        origin = undefined.Origin(
            "undefined-value", undefined.Rank.UNDEFINED, "an integer division by zero", translator.location
        )
        hazards.append(Hazard(_zero_divisors, origin, guard="True" if divisor.extent else f"not {divisor.name}"))
    if name == "arith.divsi" and type.element == "i32" and type.shape:
        description = "an int32 `//` past 2**24, which Ascend computes inexactly in fp32 (divide in int64)"
        origin = undefined.Origin("inexact-division", undefined.Rank.HAZARD, description, translator.location)
        hazards.append(Hazard(_inexact_quotients, origin, applies=lambda launch: launch.divides_in_floats(operation)))
    dtype = translator.bind(register_type(type))
    general = f"{translator.bind(function)}(np.asarray({{0}},{dtype}),np.asarray({{1}},{dtype})).item()"
    scalar = f"({{0}}{symbol}{{1}} if {{0}}>=0<{{1}} else {general})"
    return call(translator, type, [dividend, divisor], function, scalar=scalar, hazards=hazards)


@translates(*_BITWISE)
def _bitwise(translator: Translator, operation: Operation, *operands: Value) -> Value:
    """Translates `&`, `|` and `^`. One defined operand can settle the result of the first two."""
    symbol = _BITWISE[operation.name]
    absorbing = {"&": 0, "|": 1 if operation.type.bits == 1 else -1}.get(symbol)
    rule = undefined.any_operand if absorbing is None else undefined.absorbed_by(absorbing)
    template = f"{{0}}{symbol}{{1}}"
    exact = ExactForm(_LOGIC[symbol]) if operation.type.bits == 1 else None
    options: dict[str, Any] = {"scalar": template, "native": _UFUNCS[symbol], "rule": rule, "exact": exact}
    return elementwise(translator, operation.type, operands, template, **options)


@translates("arith.cmpi")
def _compare(translator: Translator, operation: Operation, *operands: Value | Pointer) -> Value:
    """Compares integers or pointers."""
    predicate = operation.attributes["predicate"]
    template = f"{{0}}{_COMPARISONS[predicate]}{{1}}"
    numbers = [pointers.addresses(translator, value) if isinstance(value, Pointer) else value for value in operands]
    numbers = [_widened(translator, value) for value in numbers]
    if predicate < _FIRST_UNSIGNED_COMPARISON:
        exact = ExactForm(_SIGNED_ORDER[predicate], compares=True) if predicate in _SIGNED_ORDER else None
        ufunc = _UFUNCS[_COMPARISONS[predicate]]
        return elementwise(translator, operation.type, numbers, template, scalar=template, native=ufunc, exact=exact)
    view = translator.bind(unsigned)
    return elementwise(translator, operation.type, numbers, template.format(f"{view}({{0}})", f"{view}({{1}})"))


def _choose(translator: Translator, type: Type, condition: Value, yes: Value, no: Value) -> Value:
    """Picks from two numbers in each lane. Only the chosen one can make the result undefined."""
    operands = [condition, yes, no]
    options: dict[str, Any] = {
        "rule": undefined.chosen_operand,
        "exact": ExactForm(np.where),
        "native": "where",
        "rounds": False,
        "moves": True,
    }
    return elementwise(translator, type, operands, "np.where({0},{1},{2})", scalar="({1} if {0} else {2})", **options)


@translates("arith.select")
def _select(translator: Translator, operation: Operation, condition: Value, yes: AnyValue, no: AnyValue) -> AnyValue:
    """Translates `tl.where` for numbers, pointers and block pointers."""
    if isinstance(yes, Pointer) and isinstance(no, Pointer):
        choices = pointers.addresses(translator, yes), pointers.addresses(translator, no)
        chosen = _choose(translator, operation.type.of("i64"), condition, *choices)
        return pointers.from_addresses(translator, chosen, operation.type)
    pairs = zip(pointers.flatten(translator, [yes]), pointers.flatten(translator, [no]))
    parts = [_choose(translator, a.type, condition, a, b) for a, b in pairs]
    return pointers.regroup([yes], parts)[0] if isinstance(yes, BlockPointer) else parts[0]
