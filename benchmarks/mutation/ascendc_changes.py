"""The changes inside one statement of Ascend C. Each keeps the types, so that it compiles."""

import re
from collections.abc import Iterator

from cpp_statements import Source, Span, Statement

from ascend_sim._ascendc.compiling.scanning import closing

Change = tuple[str, Span, str]  # a family, a span, and the text that takes its place
_REPEATS = "changed repeat count"
_LENGTH = "changed length"
_STRIDE = "changed stride"
# The family of each argument of a struct of parameters.
_STRUCTS = {
    r"\w*RepeatParams": [_STRIDE] * 6,
    r"DataCopy(Ext)?Params": [_REPEATS, _LENGTH, _STRIDE, _STRIDE],
    r"Nd2NzParams": [_REPEATS, _LENGTH, _LENGTH, *[_STRIDE] * 5],
    r"LoadData2[dD]Params": [None, _REPEATS, _STRIDE, None, _STRIDE],
}
_FIELDS = {r"\w*(Stride|Gap)": _STRIDE, r"repeatTimes|blockCount": _REPEATS, r"blockLen|[mnk](Size)?": _LENGTH}
_ELEMENTWISE = r"(Add|Sub|Mul|Div|Max|Min)s?|Exp|Ln|Sqrt|Rsqrt|Abs|Relu|Axpy|MulAddDst|Cast|Duplicate|DataCopy"
# The calls that reserve a buffer, with the least that makes it smaller. Reserve is our own, and counts elements.
_BUFFERS = {"InitBuffer": 32, "Reserve": 16}
_SCALAR_BOUNDS = r"Smaller|Larger|[Mm]in|[Mm]ax|MIN|MAX|DivideUp|Ceil\w*"
_WORDS = {
    "changed comparison": {" < ": " <= ", " <= ": " < ", " > ": " >= ", " >= ": " > ", " == ": " != ", " != ": " == "},
    "changed operator": {" + ": " - ", " - ": " + ", " * ": " + ", " / ": " * ", " % ": " / ", " && ": " || "},
}
_OTHER_CALLS = {"Add": "Sub", "Sub": "Add", "Mul": "Add", "Div": "Mul", "Max": "Min", "Adds": "Muls", "Muls": "Adds"}
# A declared struct has its variable's name between its type and its arguments.
_CALL = re.compile(r"\b(\w+)(?:(?<=Params)\s+\w+\s*=?)?\s*[({]")
_NUMBER = re.compile(r"(?<![\w.])\d+(\.\d*)?(?=[fFuUlL]*\b(?!\.))")


def _off_by_one(source: Source, family: str, span: Span) -> Iterator[Change]:
    words = source.words(span)
    operand = words if re.fullmatch(r"[\w.]+", words) else f"({words})"
    yield family, span, f"{operand} + 1"
    if words != "0":
        yield family, span, f"{operand} - 1"


def _is_struct(source: Source, span: Span) -> bool:
    words = source.words(span)
    if words.startswith("{") or "Params" in words:
        return True
    return bool(re.search(rf"Params[\s&]+{re.escape(words)}\b", source.flat))


def _roles(source: Source, name: str, arguments: list[Span]) -> list[str | None]:
    """Gives the family of each argument of a call, or None."""
    for pattern, roles in _STRUCTS.items():
        if re.fullmatch(pattern, name):
            return list(roles)
    count = len(arguments)
    if re.fullmatch(r"(Whole|Block)Reduce\w+", name) or (name == "Duplicate" and count == 6):
        return [None, None, None, _REPEATS, _STRIDE, _STRIDE, _STRIDE]
    if (name == "Brcb" or count >= 5) and _is_struct(source, arguments[-1]):
        return [*[None] * (count - 2), _REPEATS]
    if re.fullmatch(_ELEMENTWISE, name) and count in (3, 4) and not _is_struct(source, arguments[-1]):
        return [*[None] * (count - 1), _LENGTH]
    return []


def _of_a_call(source: Source, call: re.Match[str]) -> Iterator[Change]:
    name = call[1]
    arguments = source.arguments(call.end() - 1)
    if not arguments:
        return
    for family, argument in zip(_roles(source, name, arguments), arguments):
        if family:
            yield from _off_by_one(source, family, argument)
    if name in _BUFFERS:
        for smaller in ("/ 2", f"- {_BUFFERS[name]}"):
            yield "changed buffer size", arguments[-1], f"({source.words(arguments[-1])}) {smaller}"
    if re.fullmatch(_SCALAR_BOUNDS, name) and len(arguments) == 2 and source.flat[call.start() - 1] != ":":
        yield from _off_by_one(source, "off by one", Span(call.start(), closing(source.flat, call.end() - 1) + 1))
    if name in _OTHER_CALLS and len(arguments) >= 4:
        yield "changed operator", Span(*call.span(1)), _OTHER_CALLS[name]
    if name in ("Sub", "Div") and len(arguments) >= 4:
        both = Span(arguments[1].start, arguments[2].end)
        yield "swapped operands", both, f"{source.words(arguments[2])}, {source.words(arguments[1])}"


def _of_a_field(source: Source, span: Span) -> Iterator[Change]:
    if assignment := re.compile(r"\w+\.(\w+) = ").match(source.flat, *span):
        for pattern, family in _FIELDS.items():
            if re.fullmatch(pattern, assignment[1]):
                yield from _off_by_one(source, family, Span(assignment.end(), span.end - 1))


def _of_an_expression(source: Source, span: Span) -> Iterator[Change]:
    def find(pattern: str | re.Pattern[str]) -> Iterator[re.Match[str]]:
        return re.compile(pattern).finditer(source.flat, *span)

    for family, words in _WORDS.items():
        for found in find("|".join(map(re.escape, words))):
            yield family, Span(*found.span()), words[found[0]]
    for found in find(r"\["):
        yield from _off_by_one(source, "off by one", Span(found.end(), closing(source.flat, found.start())))
    for found in find(_NUMBER):
        yield "changed constant", Span(*found.span()), str(float(found[0]) + 1 if found[1] else int(found[0]) + 1)
    for found in find(r"\bCAST_(RINT|ROUND)\b"):
        yield "changed constant", Span(*found.span()), "CAST_TRUNC"


def changes_in(source: Source, statement: Statement) -> Iterator[Change]:
    """Gives the changes to a statement, less those to the statements that it holds. Some may lie in no value."""
    expressions = [statement.span] if statement.is_action else statement.values
    with_calls = [statement.span] if statement.declares else expressions
    of_arguments = list(_of_a_field(source, statement.span)) if statement.is_action else []
    for span in with_calls:
        for call in _CALL.finditer(source.flat, *span):
            of_arguments += _of_a_call(source, call)
    yield from of_arguments

    taken = {span for _, span, _ in of_arguments}
    for span in expressions:
        yield from (change for change in _of_an_expression(source, span) if change[1] not in taken)
    if statement.condition:
        for constant in ("true", "false"):
            yield "dropped condition", statement.condition, constant
    if re.match(r"(const )?u?int64_t \w+ = .* \* ", source.words(statement.span)) and statement.values:
        yield "narrowed integer", statement.values[0], f"static_cast<int32_t>({source.words(statement.values[0])})"
