"""Makes mutants of Ascend C kernels. Those that remove, move or redirect a synchronisation are made here."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ascendc_changes import changes_in
from cpp_statements import Source, Span, Statement
from mutants import REMOVED_SYNCHRONISATION, Edit, Mutant, Names

_SETS = r"\b(\w*SetFlag|set_flag|IBSet|EnQue)\b"
_WAITS = r"\b(\w*WaitFlag|wait_flag|IBWait|DeQue)\b"
_SYNCHRONISES = re.compile(rf"{_SETS}|{_WAITS}|\b(PipeBarrier|pipe_barrier|Sync\w+|FreeTensor)\b")
# What tells one flag from another: its event, if it has one, and its id.
_FLAG = re.compile(r"(?:Set|Wait)Flag(?:<(?:\w+::)*HardEvent::(\w+)>|<[^>]*>)?\((.*)\)")
_EVENT = re.compile(r"(?<=HardEvent::)([A-Z0-9]+)_([A-Z0-9]+)")
_OTHER_PIPES = {
    "PIPE_ALL": ["PIPE_MTE2"],
    "PIPE_V": ["PIPE_MTE2"],
    "PIPE_M": ["PIPE_MTE1", "PIPE_FIX"],
    "PIPE_MTE1": ["PIPE_M"],
    "PIPE_MTE2": ["PIPE_MTE3"],
    "PIPE_MTE3": ["PIPE_V", "PIPE_MTE2"],
    "PIPE_FIX": ["PIPE_M", "PIPE_MTE2"],
}
_QUEUE = re.compile(r"\bTQue<(?:\w+::)*VEC(IN|OUT)\b")
_Draft = tuple[str, "_Place", str, list[Edit]]  # a family, where it starts, what it makes of that, and its edits


@dataclass(frozen=True)
class _Place:
    """A statement or an expression in a file."""

    file: Path
    source: Source
    function: str
    span: Span

    @property
    def words(self) -> str:
        return self.source.words(self.span)

    def at(self, span: Span) -> "_Place":
        return _Place(self.file, self.source, self.function, span)

    def replaced(self, statement: str) -> Edit:
        return Edit(self.file, *self.span, statement, "statement")

    def is_switchable(self) -> bool:
        """A directive inside it would be lost."""
        return "#" not in self.source.text[self.span.start : self.span.end]


def _of_a_statement(place: _Place, statement: Statement) -> Iterator[_Draft]:
    source = place.source
    wholes = [statement.span] if statement.is_action else statement.values
    for family, span, text in changes_in(source, statement):
        for whole in wholes:
            if whole.start <= span.start and span.end <= whole.end:
                after = " ".join(
                    (source.code[whole.start : span.start] + text + source.code[span.end : whole.end]).split()
                )
                edit = Edit(place.file, *whole, after, "statement" if statement.is_action else "value")
                yield family, place.at(whole), after, [edit]
    if not statement.is_action:
        return
    family = REMOVED_SYNCHRONISATION if _SYNCHRONISES.search(place.words) else "removed statement"
    yield family, place, "nothing", [place.replaced(";")]
    for pipe in re.findall(r"\bPIPE_\w+", place.words)[:1]:
        for other in _OTHER_PIPES.get(pipe, []):
            after = place.words.replace(pipe, other, 1)
            yield "wrong pipe", place, after, [place.replaced(after)]


def _of_a_group(places: Sequence[_Place]) -> Iterator[_Draft]:
    """Changes the sets and the waits of a flag together. They stay paired, so only a race can show the fault."""
    yield REMOVED_SYNCHRONISATION, places[0], "nothing, with its partners", [place.replaced(";") for place in places]
    if all(_EVENT.search(place.words) for place in places):
        edits = [place.replaced(_EVENT.sub(r"\2_\1", place.words)) for place in places]
        yield "wrong pipe", places[0], f"{edits[0].text} with its partners", edits


def _moves(place: _Place, block: Sequence[Statement], index: int) -> Iterator[_Draft]:
    """Moves a synchronisation past the nearest statement on each side that does some other work."""
    for side, others in (("before", block[:index][::-1]), ("after", block[index + 1 :])):
        for other in others:
            words = place.source.words(other.span)
            if re.search(r"\breturn\b", words) or (other.declares and re.search(rf"\b{other.declares}\b", place.words)):
                break
            if "(" in words and not other.declares and not (other.is_action and _SYNCHRONISES.search(words)):
                position = other.span.start if side == "before" else other.span.end
                insertion = Edit(place.file, position, position, place.words, "insertion")
                yield "misplaced synchronisation", place, f"{side} {words[:60]}", [place.replaced(";"), insertion]
                break


def _of_a_block(function: _Place, block: Sequence[Statement]) -> Iterator[_Draft]:
    for index, statement in enumerate(block):
        place = function.at(statement.span)
        if statement.is_action and _SYNCHRONISES.search(place.words):
            yield from _moves(place, block, index)
    for pair in itertools.pairwise(block):
        first, second = (function.at(statement.span) for statement in pair)
        if (
            pair[0].is_action
            and pair[1].is_action
            and re.search(_SETS, first.words)
            and re.search(_WAITS, second.words)
        ):
            yield from _of_a_group([first, second])


def _drafts(files: Sequence[Path]) -> Iterator[_Draft]:
    flags: dict[tuple[str, ...], list[_Place]] = defaultdict(list)
    for file in files:
        source = Source(file.read_text(encoding="utf-8"))
        for queue in _QUEUE.finditer(source.code):
            other = "OUT" if queue[1] == "IN" else "IN"
            place = _Place(file, source, "", Span(*queue.span()))
            yield "wrong pipe", place, f"VEC{other}", [Edit(file, *queue.span(1), other)]
        for name, body in source.functions():
            for statement in body.walk():
                place = _Place(file, source, name, statement.span)
                yield from _of_a_statement(place, statement)
                for block in statement.blocks:
                    yield from _of_a_block(place, block)
                if statement.is_action and (flag := _FLAG.search(place.words)):
                    flags[flag.groups()].append(place)
    for places in flags.values():
        if len(places) > 1:
            yield from _of_a_group(places)


def ascendc_mutants(files: Sequence[Path]) -> Iterator[Mutant]:
    names = Names()
    seen = set()
    for family, place, after, edits in _drafts(files):
        if place.is_switchable() and tuple(edits) not in seen:
            seen.add(tuple(edits))
            name = names.next(place.file.name, place.function, place.words, after)
            # A member's declaration has no code of its own.
            lines = place.source.lines(place.span if place.function else Span(0, len(place.source.text)))
            yield Mutant(name, family, place.file, lines, place.words, after, tuple(edits))
