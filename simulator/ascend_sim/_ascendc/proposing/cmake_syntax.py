"""Splits a CMake file into commands, and those into blocks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<comment>\#\[(?P<level>=*)\[.*?\](?P=level)\]|\#[^\n]*)
    | \[(?P<depth>=*)\[(?P<bracketed>.*?)\](?P=depth)\]
    | "(?P<quoted>(?:\\.|[^"\\])*)"
    | (?P<plain>[()]|(?:\\.|[^\s()\#"\\])(?:\\.|"[^"\n]*"|[^\s()\#"\\])*)
    """,
    re.VERBOSE | re.DOTALL,
)
_BLOCKS = ("if", "foreach", "while", "function", "macro", "block")


class Word(NamedTuple):
    text: str
    is_quoted: bool


@dataclass
class Command:
    """A command. One that opens a block has the block's commands, and `if` has its other branches."""

    name: str
    words: list[Word]
    body: list["Command"] = field(default_factory=list)
    branches: list["Command"] = field(default_factory=list)

    def names_inside(self) -> Iterator[str]:
        for command in (*self.body, *self.branches):
            yield command.name
            yield from command.names_inside()


def _commands(text: str) -> Iterator[Command]:
    name = ""
    words: list[Word] = []
    depth = 0
    for token in _TOKEN.finditer(text):
        plain = token["plain"]
        if token["comment"] is not None:
            continue
        if plain == ")":
            depth -= 1
            if depth == 0:
                yield Command(name.lower(), words[1:])
                words = []
                continue
        depth += plain == "("
        if depth < 0:
            raise ValueError("it closes a bracket that is not open")
        if depth == 0:
            name = plain or ""
        else:
            words.append(Word(plain or token["quoted"] or token["bracketed"] or "", is_quoted=plain is None))
    if depth:
        raise ValueError(f"the brackets of {name} are not closed")


def parse(text: str) -> list[Command]:
    """Gives a file's commands. Raises `ValueError` if its brackets or its blocks do not match."""
    file = Command("", [])
    open_blocks = [file]
    for command in _commands(text):
        block = open_blocks[-1]
        if command.name in ("elseif", "else") and block.name == "if":
            block.branches.append(command)
        elif block is not file and command.name == f"end{block.name}":
            open_blocks.pop()
        else:
            (block.branches[-1] if block.branches else block).body.append(command)
            if command.name in _BLOCKS:
                open_blocks.append(command)
    if len(open_blocks) > 1:
        raise ValueError(f"its {open_blocks[-1].name} has no end")
    return file.body
