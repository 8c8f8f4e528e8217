"""Finds its way in preprocessed C++, without parsing it."""

import itertools
import re

# Text in which brackets and keywords mean nothing: strings, characters, numbers with separators, and line markers.
# The first line only makes the search quick.
_OPAQUE = re.compile(
    r"""
    ["'\#] (?:
        (?<=R") (?P<fence>[^\s()"]*)\( (?s:.*?) \)(?P=fence)"
        | (?<=") (?: [^"\\\n] | \\. )* "
        | (?<=[0-9a-fA-F]') [\w']+
        | (?<=') (?: [^'\\\n] | \\. )+ '
        | (?<=\#) .*
    )
    """,
    re.VERBOSE,
)
_BRACKET = re.compile(r"[(){}\[\]]")
_CALL = re.compile(r"\b(\w+)\s*(?:<[^(){};]*>\s*)?\(")
_NOT_A_FUNCTION = {"__attribute__", "ascend_sim_cores", "decltype", "alignas", "sizeof", "static_assert"}
# This line stands for text that is not the user's.
_CUT = "#ascend_sim_cut"
_LINE_MARKER = re.compile(r'# (\d+) "(.*)"(.*)')


def blank(text: str) -> str:
    return " " * len(text)


def only_code(text: str) -> str:
    """Blanks out all that is opaque. Every position stays where it was."""
    return _OPAQUE.sub(lambda found: blank(found[0]), text)


class UsersPart:
    """The text of the user's files. It is a small part of the whole, and the only one that needs rewriting."""

    def __init__(self, whole: str) -> None:
        pieces = re.split(r'\n(?=# \d+ ")', whole)
        markers = [_LINE_MARKER.match(piece) for piece in pieces]
        # A system header's first marker ends with 3. Our own headers have relative paths.
        system_files = {marker[2] for marker in markers if marker and marker[1] == "1" and "3" in marker[3]}
        is_users = [bool(each and each[2].startswith("/") and each[2] not in system_files) for each in markers]
        own = []
        self._others = []
        for is_own, group in itertools.groupby(zip(is_users, pieces), key=lambda pair: pair[0]):
            text = "\n".join(piece for _, piece in group)
            if is_own:
                own.append(text)
            else:
                own.append(_CUT)
                self._others.append(text)
        self.text = "\n".join(own)

    def whole_with(self, new_text: str) -> str:
        """Puts the other files back into a new form of `text`."""
        others = iter(self._others)
        return re.sub(_CUT, lambda _: next(others), new_text)


def closing(code: str, opening: int) -> int:
    """Returns where the bracket that opens at `opening` closes, or the end of the text."""
    depth = 0
    for bracket in _BRACKET.finditer(code, opening):
        depth += 1 if bracket[0] in "({[" else -1
        if depth == 0:
            return bracket.start()
    return len(code)


def start_of_declaration(code: str, position: int) -> int:
    return max(code.rfind(mark, 0, position) for mark in ";{}") + 1


def function_name(code: str, start: int, end: int) -> re.Match[str] | None:
    """Finds the name in a function's declaration. The match ends with the bracket that opens its parameters."""
    name = _CALL.search(code, start, end)
    while name and name[1] in _NOT_A_FUNCTION:
        name = _CALL.search(code, closing(code, name.end() - 1), end)
    return name


def replacement(old: str, new: str) -> str:
    """Returns `new`, followed by the line breaks and the line markers of `old`."""
    return "\n".join([new, *(line if line.startswith("#") else "" for line in old.split("\n")[1:])])


def edited(text: str, edits: list[tuple[int, int, str]]) -> str:
    """Replaces spans, and moves no line. An edit inside a span that is replaced is dropped."""
    pieces = []
    position = 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        if start >= position:
            pieces += [text[position:start], replacement(text[start:end], new)]
            position = end
    return "".join([*pieces, text[position:]])


def place_of(text: str, position: int) -> tuple[str, int]:
    """Returns the file and the line that a position in the text came from."""
    marker = _LINE_MARKER.match(text, text.rfind("\n# ", 0, position) + 1)
    assert marker is not None
    return unescaped(marker[2]), int(marker[1]) + text.count("\n", marker.end(), position) - 1


def unescaped(file: str) -> str:
    """Returns the path in a line marker, where the compiler has escaped quotes and bytes outside ASCII."""
    escaped = file.encode("utf-8", "surrogateescape").decode("unicode_escape")
    return escaped.encode("latin-1").decode("utf-8", "surrogateescape")
