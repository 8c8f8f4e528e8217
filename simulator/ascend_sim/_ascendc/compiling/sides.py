"""Keeps the functions of the host and those of the cores apart, as the vendor's compiler does.

It lets each side have its own function of one name. Plain C++ would call that ambiguous, or choose the wrong one.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ascend_sim._ascendc.compiling.scanning import (
    closing,
    edited,
    function_name,
    only_code,
    start_of_declaration,
)

_FOR_BOTH = re.compile(r"ascend_sim_host\b|\[\s*(?:host\s*,\s*aicore|aicore\s*,\s*host)\s*\]")
_FOR_CORES = re.compile(r"ascend_sim_aicore\b|\[(?<!\[\[)\s*aicore\s*\]")
_END_OF_DECLARATION = re.compile(r"[;{}]")
_TOKEN_OF_HEAD = re.compile(r"::|\.\.\.|\w+|[:;{}(]")
_OPENS_A_NAMESPACE = re.compile(r"\b(namespace[\w\s:]*|extern\s*)$")
# The host may need the body of such a function to compile a declaration.
_NEEDED_TO_COMPILE = re.compile(r"\b(constexpr|auto)\b")


class _Declaration(NamedTuple):
    name: re.Match[str]
    specifiers: str
    start: int


def _free_functions(code: str) -> Iterator[_Declaration]:
    """Gives the declarations and definitions of the functions that are not members of a class."""
    start = 0
    while end := _END_OF_DECLARATION.search(code, start):
        name = function_name(code, start, end.start())
        specifiers = code[start : name.start()] if name else ""
        if name and re.fullmatch(r"[\w*&>\]]", specifiers.rstrip()[-1:]):
            yield _Declaration(name, specifiers, start)
        has_body = end[0] == "{" and not _OPENS_A_NAMESPACE.search(code, start, end.start())
        start = closing(code, end.start()) + 1 if has_body else end.end()


def without_sides(text: str, *, is_for_host: bool) -> str:
    """Takes out the words that say which side a function is for, and lets this side's namesakes win."""
    if _FOR_CORES.search(text):
        code = only_code(text)
        functions = [each for each in _free_functions(code) if not _FOR_BOTH.search(each.specifiers)]
        of_host = {each.name[1] for each in functions if not _FOR_CORES.search(each.specifiers)}
        namesakes = [each for each in functions if each.name[1] in of_host and _FOR_CORES.search(each.specifiers)]
        text = edited(text, [*_hide(namesakes), *_empty_bodies(code)] if is_for_host else _prefer(namesakes))
    return _FOR_CORES.sub("", _FOR_BOTH.sub("", text))


def _prefer(namesakes: list[_Declaration]) -> list[tuple[int, int, str]]:
    """Of two functions that fit a call equally well, clang takes the one with this attribute."""
    edits = []
    for each in namesakes:
        for mark in _FOR_CORES.finditer(each.specifiers):
            edits.append((each.start + mark.start(), each.start + mark.end(), '__attribute__((enable_if(true, "")))'))
    return edits


def _hide(namesakes: list[_Declaration]) -> list[tuple[int, int, str]]:
    """Renames the cores' namesakes. What calls them is emptied."""
    hidden = [each.name for each in namesakes if not _NEEDED_TO_COMPILE.search(each.specifiers)]
    return [(name.start(), name.end(1), f"{name[1]}_of_the_cores") for name in hidden]


def _empty_bodies(code: str) -> Iterator[tuple[int, int, str]]:
    """Empties the functions that only cores run. Their bodies need not be valid for the host."""
    for mark in _FOR_CORES.finditer(code):
        opening = _opening_of_body(code, mark.end())
        if opening is not None:
            head = code[start_of_declaration(code, mark.start()) : opening]
            if not (_NEEDED_TO_COMPILE.search(head) or _FOR_BOTH.search(head) or "ascend_sim_global" in head):
                yield opening + 1, closing(code, opening), "::ascend_sim::entry::not_for_the_host(__func__);"


def _opening_of_body(code: str, position: int) -> int | None:
    """Finds the brace that opens the body of the function whose specifiers go on at `position`, if it has one."""
    has_parameters = False
    has_initialisers = False
    previous = ""
    while (token := _TOKEN_OF_HEAD.search(code, position)) and token[0] not in ";}":
        is_initialiser = has_initialisers and previous not in ("(", "{", "...")
        if token[0] == "{" and not is_initialiser:
            return token.start() if has_parameters else None
        has_initialisers |= has_parameters and token[0] == ":"
        has_parameters |= token[0] == "("
        position = closing(code, token.start()) + 1 if token[0] in "({" else token.end()
        previous = token[0]
    return None
