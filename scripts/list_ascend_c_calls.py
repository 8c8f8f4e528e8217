"""Writes docs/ascend-c-supported.md, the list of the Ascend C calls that the simulator's headers define.

Run it after a change to those headers. It needs only g++, or the compiler that CXX names.
"""

import itertools
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = ROOT / "simulator/ascend_sim/_ascendc/include"
PAGE = ROOT / "docs/ascend-c-supported.md"

INTRODUCTION = """\
# Supported Ascend C calls

<!-- scripts/list_ascend_c_calls.py writes this page from the simulator's headers. Do not edit it. -->

These are the functions that a kernel can call in [the simulator](ascend-c.md).
The list is made from the simulator's own headers. It leaves out macros and host code.
[The page on calls](ascend-c-calls.md) says what the calls check, and gives their limits.

A call that is not listed makes a check `inconclusive`, and so does one that is [not simulated](#not-simulated).
The message gives its name and line.

## Simulated

† marks a name that also has a form which is not simulated.
"""

_LINE_MARKER = re.compile(r'^# \d+ "(.*)".*\n', re.MULTILINE)
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|\d[\w']*|'(?:\\.|[^'\\])'|\w+|::|\S""")
_CLOSING = {"(": ")", "{": "}", "[": "]"}
_NEW_SCOPE = re.compile(
    r"(?:template |inline )?(?P<keyword>namespace|struct|class)(?: alignas \()?(?P<name>.*?)(?: : (?P<bases>.*))?"
)
_NAMESPACES = {"AscendC", "ascend_sim"}
# These stand before a parenthesis, but name no function.
_KEYWORDS = {"__attribute__", "alignas", "asm", "decltype", "explicit", "noexcept", "sizeof", "static_assert", "void"}


class Call(NamedTuple):
    """One overload of a function."""

    header: Path
    scope: tuple[str, ...]  # the namespaces and classes around it
    name: str
    body: list[str]

    @property
    def owner(self) -> str:
        return "::".join(part for part in self.scope if part != "AscendC")

    @property
    def is_vendors(self) -> bool:
        """Whether it is a part of Ascend C. Our own helpers lie in `ascend_sim`, or are members in lower case."""
        if "ascend_sim" in self.scope or self.name.startswith(("ascend_sim", "_")):
            return False
        return self.name[0].isupper() or self.owner in ("", "Std")

    @property
    def has_gap(self) -> bool:
        return "unsupported" in self.body

    @property
    def is_simulated(self) -> bool:
        """It is not if its only statement reports a gap."""
        return not self.has_gap or self.body.count(";") > 1

    @property
    def is_always_an_error(self) -> bool:
        return self.body[:3] == ["ascend_sim", "::", "stop"] and "BadParameter" in self.body


class Token(NamedTuple):
    text: str
    header: Path


def preprocessed_tokens(headers: Iterable[Path]) -> list[Token]:
    """Expands the macros in these headers, and leaves out the text of the C++ library."""
    source = "".join(f'#include "{header}"\n' for header in headers)
    command = [os.environ.get("CXX", "g++"), "-E", "-std=c++17", "-D__CCE_AICORE__=220", f"-I{INCLUDE}", "-xc++", "-"]
    text = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout
    _, *parts = _LINE_MARKER.split(text)
    tokens = []
    for file, part in zip(parts[::2], parts[1::2]):
        header = Path(os.path.normpath(file))
        if header.is_relative_to(INCLUDE):
            code = re.sub(r"(?m)^#.*", "", part)
            tokens += [Token(text, header) for text in _TOKEN.findall(code)]
    return tokens


def _take_group(opening: str, tokens: Iterator[Token]) -> list[str]:
    """Takes the tokens up to the bracket that closes `opening`."""
    inside, depth = [], 1
    for token in tokens:
        depth += (token.text == opening) - (token.text == _CLOSING[opening])
        if depth == 0:
            break
        inside.append(token.text)
    return inside


def _without_template_arguments(head: list[str]) -> list[str]:
    kept, depth = [], 0
    for text in head:
        depth += text == "<"
        if depth == 0:
            kept.append(text)
        elif text == ">":
            depth -= 1
    return kept


def _function_name(head: list[str]) -> str | None:
    """Gives the name that a declaration has before its parameters, or None if it declares no named function."""
    if {"operator", "using", "typedef", "friend", "~"}.intersection(head):
        return None
    for name, following in itertools.pairwise(head):
        if following == "=":
            return None
        if following == "(" and name.isidentifier() and name not in _KEYWORDS:
            return name
    return None


class Reader:
    """Reads declarations, and collects the public functions among them."""

    def __init__(self, tokens: Iterable[Token]) -> None:
        self._tokens = iter(tokens)
        self.calls: list[Call] = []

    def read_scope(self, scope: tuple[str, ...] = (), is_public: bool = True) -> None:
        """Reads up to the end of a namespace or a class."""
        head: list[str] = []
        for token in self._tokens:
            if token.text == "}":
                return
            if token.text == ":" and head in (["public"], ["protected"], ["private"]):
                is_public = head.pop() == "public"
            elif token.text in ("{", ";"):
                count = len(self.calls)
                self._read_declaration(_without_template_arguments(head), token, scope)
                if not is_public:
                    del self.calls[count:]
                head = []
            else:
                head.append(token.text)
                if token.text in _CLOSING:
                    _take_group(token.text, self._tokens)

    def _read_declaration(self, head: list[str], end: Token, scope: tuple[str, ...]) -> None:
        """Reads the body of a declaration, if `end` opens one. `head` is the text before that."""
        if end.text == "{" and (opened := _NEW_SCOPE.fullmatch(" ".join(head))):
            inner = (*scope, *re.findall(r"\w+", opened["name"]))
            bases = set(re.findall(r"\w+", opened["bases"] or ""))
            inherited = [call for call in self.calls if call.scope and call.scope[-1] in bases - _NAMESPACES]
            self.calls += [call._replace(header=end.header, scope=inner) for call in inherited]
            self.read_scope(inner, is_public=opened["keyword"] != "class")
            return
        body = _take_group("{", self._tokens) if end.text == "{" else []
        name = _function_name(head)
        if name and name not in scope:
            self.calls.append(Call(end.header, scope, name, body))


def find_calls() -> list[Call]:
    headers = [INCLUDE / "ascendc/entry.h", INCLUDE / "kernel_operator.h", *sorted(INCLUDE.rglob("*.h"))]
    reader = Reader(preprocessed_tokens(headers))
    reader.read_scope()
    return [call for call in reader.calls if call.is_vendors]


def _subject_of(header: Path) -> str:
    """Gives the first sentence of a header's opening comment."""
    first_line = header.read_text(encoding="utf-8").partition("\n")[0]
    return first_line.removeprefix("// ").partition(". ")[0].rstrip(".")


def _listed(calls: Iterable[Call], marked: Container[tuple[str, str]] = ()) -> str:
    """Lists each name once. The members of a class stand together, after its name."""
    names_by_owner = defaultdict(set)
    for call in calls:
        names_by_owner[call.owner].add(call.name)
    groups = []
    for owner, names in sorted(names_by_owner.items()):
        listed = ", ".join(f"`{name}`†" if (owner, name) in marked else f"`{name}`" for name in sorted(names))
        groups.append(f"**{owner}:** {listed}" if owner else listed)
    return "<br>".join(groups)


def render_page() -> str:
    defined = find_calls()
    calls = [call for call in defined if not call.is_always_an_error]
    simulated = [call for call in calls if call.is_simulated]
    simulated_names = {(call.owner, call.name) for call in simulated}
    names_with_gaps = {(call.owner, call.name) for call in calls if call.has_gap}
    missing = [call for call in calls if (call.owner, call.name) not in simulated_names]
    lines = [INTRODUCTION, "| Subject | Calls |", "|---|---|"]
    for header in dict.fromkeys(call.header for call in simulated):
        own_calls = [call for call in simulated if call.header == header]
        lines.append(f"| {_subject_of(header)} | {_listed(own_calls, names_with_gaps)} |")
    lines += ["\n## Not simulated\n", "These calls compile. A check is `inconclusive` only if one of them runs.\n"]
    lines += [_listed(missing), "\nThe A2 and the A3 do not have these, so a call is a `bad-parameter`:\n"]
    lines += [_listed(call for call in defined if call.is_always_an_error), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render_page(), encoding="utf-8")
