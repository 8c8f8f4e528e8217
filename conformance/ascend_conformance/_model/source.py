"""The source text at a location of the form FILE:LINE."""

import ast
import functools
import linecache
from collections.abc import Iterable

from ascend_reports import Check, Excerpt
from ascend_reports.internal import Place, kernel_lines, printable

_CONTEXT_LINES = 3


@functools.cache
def _lines_of_cpp(file: str) -> list[str]:
    try:
        with open(file, encoding="utf-8-sig", errors="replace") as source:
            return source.readlines()
    except OSError:
        return []


def _lines_of(file: str) -> list[str]:
    """Reads a source. linecache gives nothing for a file that is not UTF-8, as C++ with comments in GBK is."""
    is_python = file.endswith(".py") or file.startswith("<")
    return linecache.getlines(file) if is_python else _lines_of_cpp(file)


def line_at(location: str) -> str:
    place = Place.parse(location)
    lines = _lines_of(place.file)
    number = int(place.line)
    return printable(lines[number - 1].strip()) if 1 <= number <= len(lines) else ""


def statement_at(location: str) -> str:
    """Gives the text at a location. A Python statement that runs over several lines is given whole, as one line."""
    place = Place.parse(location)
    for node in _long_statements("".join(_lines_of(place.file))):
        if node.lineno <= int(place.line) <= (node.end_lineno or 0):
            return printable(ast.unparse(node))
    return line_at(location)


@functools.lru_cache(maxsize=64)
def _long_statements(source: str) -> list[ast.stmt]:
    """Gives the statements of a file that run over several lines, and have no statement inside them."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return []
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    simple = [node for node in statements if not hasattr(node, "body") and not isinstance(node, ast.Match)]
    return [node for node in simple if node.lineno != node.end_lineno]


@functools.lru_cache(maxsize=1024)
def _normalised(source: str) -> str:
    try:
        return ast.unparse(ast.parse(source))
    except (SyntaxError, ValueError):
        return source


def is_text_at(text: str, location: str) -> bool:
    """Says whether a text is the line at a location, or its whole statement.

    In a statement, spaces, the kind of quotes and a last comma do not matter.
    """
    if text == line_at(location):
        return True
    return _normalised(text) == _normalised(statement_at(location))


def excerpts_at(*locations: str | None) -> list[Excerpt]:
    """Reads the source lines around each location."""
    excerpts = []
    for location in dict.fromkeys(filter(None, locations)):
        place = Place.parse(location)
        marked = int(place.line)
        first = max(1, marked - _CONTEXT_LINES)
        if lines := _lines_of(place.file)[first - 1 : marked + _CONTEXT_LINES]:
            excerpts.append(Excerpt(location, first, marked, [text.rstrip() for text in lines]))
    return excerpts


def kernel_sources(checks: Iterable[Check]) -> dict[str, dict[int, str]]:
    """Reads the lines of the kernels that ran, so that a report can show them on another machine."""
    sources = {}
    for file, lines in kernel_lines(checks).items():
        if texts := _lines_of(file):
            numbers = [number for number in lines.with_context() if 1 <= number <= len(texts)]
            sources[file] = {number: printable(texts[number - 1].rstrip()) for number in numbers}
    return sources
