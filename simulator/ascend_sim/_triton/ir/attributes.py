"""Reads MLIR attribute dictionaries into Python values."""

import functools
import re
from typing import Any

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|->|[<(\[{>)\]},]')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
# The number of a dot's `hf32` precision, which has about the digits of fp16.
ASCEND_HF32 = 3
PAD_WITH_NAN = 2  # in Triton's `PaddingOption`


def split_list(text: str) -> list[str]:
    """Splits at the commas that are outside every bracket and string."""
    items = []
    depth = 0
    start = 0
    for token in _TOKEN.finditer(text):
        if token[0] in "<([{":
            depth += 1
        elif token[0] in (">", ")", "]", "}"):
            depth -= 1
        elif token[0] == "," and depth == 0:
            items.append(text[start : token.start()].strip())
            start = token.end()
    return [*items, text[start:].strip()] if text.strip() else []


def unquote(text: str) -> str:
    """Reads a quoted MLIR string, whose escapes stand for bytes of UTF-8."""

    def unescape(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        if len(code) == 2:
            return bytes.fromhex(code.decode())
        return {b"n": b"\n", b"t": b"\t"}.get(code, code)

    return _ESCAPE.sub(unescape, text[1:-1].encode()).decode(errors="replace")


def _parse_value(text: str) -> Any:
    """Integers, truth values, strings and lists of them. Anything else, floats included, stays untyped text."""
    if text.startswith(('"', '@"')):
        return unquote(text.removeprefix("@"))
    if text.startswith("array<"):
        return [_parse_value(item) for item in split_list(text[:-1].partition(":")[2])]
    if text.startswith("["):
        return [_parse_value(item) for item in split_list(text[1:-1])]
    text = text.partition(" : ")[0].removeprefix("@")
    if text.startswith("dense<"):
        return _parse_value(text.removeprefix("dense<").removesuffix(">"))
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    return {"true": True, "false": False}.get(text, text)


@functools.lru_cache(maxsize=4096)
def parse_attributes(text: str) -> dict[str, Any]:
    """Reads the text between the braces of a dictionary. A name with no value is True."""
    attributes = {}
    for item in split_list(text):
        name, _, value = item.partition(" = ")
        attributes[name] = _parse_value(value) if value else True
    return attributes
