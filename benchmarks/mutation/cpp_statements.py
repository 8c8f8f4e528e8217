"""Finds the statements and the expressions in the functions of an Ascend C source, without a full parser."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ascend_sim._ascendc.compiling.scanning import closing, function_name

_NOT_CODE = re.compile(r'//.*|/\*(?s:.*?)\*/|"(?:[^"\\\n]|\\.)*"|^[ \t]*#(?:.*\\\n)*.*', re.M)
_TEMPLATE_ARGUMENTS = re.compile(r"(?<=\w)<(?![<= ])[\w\s:,*.]*>")
_TOKEN = re.compile(r"[;,(){}\[\]]")
_SPACE_AND_LABELS = re.compile(r"\s*((case\s[\w\s:]*?|default\s*):(?!:)\s*)*")
_CONTROL = re.compile(r"(?P<word>if|while|for|switch|do)\b\s*(?P<fixed>constexpr\b|ASCEND_IS_\w+)?\s*")
_ELSE = re.compile(r"\s*else\b")
_DECLARATION = re.compile(r"(?:[\w:]+[\s*&]+)+(?P<name>\w+)\s*(?:\[[^\]]*\]\s*)*(?P<opening>=\s*\{|[=({]|$)")
# These statements hold nothing that can be chosen at run time. The last is a macro.
_FIXED = re.compile(r"(using|typedef|static|static_assert|constexpr|break|continue)\b|[A-Z][A-Z_]+\s*\(|$")


class Span(NamedTuple):
    start: int
    end: int


@dataclass
class Statement:
    """A statement. If it holds others, its span covers them but its values do not."""

    span: Span
    is_action: bool = False  # a call or an assignment
    declares: str = ""
    condition: Span | None = None  # of an `if`
    values: list[Span] = field(default_factory=list)  # its whole expressions
    blocks: list[list["Statement"]] = field(default_factory=list)
    inner: list["Statement"] = field(default_factory=list)  # those that it holds without braces

    def walk(self) -> Iterator["Statement"]:
        yield self
        for statement in [*self.inner, *(each for block in self.blocks for each in block)]:
            yield from statement.walk()


def _blank(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", found[0])


class Source:
    """A C++ source. Its `code` lacks comments and directives, and `flat` lacks template arguments too."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.code = _NOT_CODE.sub(_blank, text)
        self.flat = self.code
        while (flatter := _TEMPLATE_ARGUMENTS.sub(_blank, self.flat)) != self.flat:
            self.flat = flatter

    def words(self, span: Span) -> str:
        """Gives a span's code on one line."""
        return " ".join(self.code[span.start : span.end].split())

    def lines(self, span: Span) -> range:
        return range(self.text.count("\n", 0, span.start) + 1, self.text.count("\n", 0, span.end) + 2)

    def arguments(self, opening: int, separator: str = ",") -> list[Span]:
        """Splits what stands in the bracket that opens at this position."""
        end = closing(self.flat, opening)
        spans = []
        start = opening + 1
        while start < end:
            stop = min(self._next(separator, start), end)
            spans.append(self._trimmed(start, stop))
            start = stop + 1
        return spans

    def functions(self) -> Iterator[tuple[str, Statement]]:
        """Gives the name and the body of each function for the cores. A constructor's initialisers are its values."""
        for mark in re.finditer(r"\b__aicore__\b", self.flat):
            name = function_name(self.flat, mark.end(), len(self.flat))
            if name is None or "constexpr" in self.flat[self.flat.rfind("\n", 0, mark.start()) : name.start()]:
                continue
            initialisers: list[Span] = []
            position = closing(self.flat, name.end() - 1) + 1
            while (token := re.compile(r"[;({]").search(self.flat, position)) and token[0] != ";":
                if token[0] == "{" and not re.match(r"\w", self.flat[token.start() - 1]):
                    body = self._statement(token.start())
                    body.values = initialisers
                    yield name[1], body
                    break
                initialisers += self.arguments(token.start())
                position = closing(self.flat, token.start()) + 1

    def _next(self, separator: str, position: int) -> int:
        """Finds the next separator outside brackets, or else the end of the surrounding bracket."""
        while token := _TOKEN.search(self.flat, position):
            if token[0] in f"{separator})]}}":
                return token.start()
            position = closing(self.flat, token.start()) + 1 if token[0] in "([{" else token.end()
        return len(self.flat)

    def _trimmed(self, start: int, end: int) -> Span:
        text = self.code[start:end]
        start += len(text) - len(text.lstrip())
        return Span(start, start + len(text.strip()))

    def _skip_space(self, position: int) -> int:
        found = _SPACE_AND_LABELS.match(self.flat, position)
        assert found is not None
        return found.end()

    def _statement(self, position: int) -> Statement:
        start = self._skip_space(position)
        if self.flat[start] == "{":
            return self._block(start)
        if control := _CONTROL.match(self.flat, start):
            return self._control(control)
        end = self._next(";", start)
        statement = self._simple(Span(start, end))
        statement.span = Span(start, end + (self.flat[end] == ";"))
        return statement

    def _block(self, opening: int) -> Statement:
        end = closing(self.flat, opening)
        statements = []
        position = opening + 1
        while self._skip_space(position) < end:
            statements.append(self._statement(position))
            position = max(statements[-1].span.end, position + 1)
        return Statement(Span(opening, end + 1), blocks=[statements])

    def _control(self, control: re.Match[str]) -> Statement:
        statement = Statement(Span(*control.span()))
        position = control.end()
        if self.flat[position] == "(":
            parts = self.arguments(position, ";")
            position = closing(self.flat, position) + 1
            if control["word"] == "for" and len(parts) == 3:
                statement.values = [*self._simple(parts[0]).values, *parts[1:]]
            elif len(parts) == 1 and not control["fixed"] and control["word"] != "for":
                statement.values = parts
                statement.condition = parts[0] if control["word"] == "if" else None
        statement.inner.append(self._statement(position))
        if control["word"] == "if" and (other := _ELSE.match(self.flat, statement.inner[0].span.end)):
            statement.inner.append(self._statement(other.end()))
        statement.span = Span(control.start(), statement.inner[-1].span.end)
        return statement

    def _simple(self, span: Span) -> Statement:
        if _FIXED.match(self.flat, *span):
            return Statement(span)
        if returned := re.compile(r"return\b").match(self.flat, *span):
            return Statement(span, values=[self._trimmed(returned.end(), span.end)])
        declaration = _DECLARATION.match(self.flat, *span)
        if declaration is None:
            return Statement(span, is_action=True)
        statement = Statement(span, declares=declaration["name"])
        # A name in capitals may be needed as a constant.
        if declaration["name"].isupper() or not declaration["opening"]:
            return statement
        if declaration["opening"] == "=":
            statement.values = [self._trimmed(declaration.end(), min(self._next(",", declaration.end()), span.end))]
        else:
            statement.values = self.arguments(declaration.end() - 1)
        return statement
