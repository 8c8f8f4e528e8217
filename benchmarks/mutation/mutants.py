"""What a mutant is, and how a seed chooses mutants and splits them in two."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

_AT_LEAST_OF_A_FAMILY = 16
REMOVED_SYNCHRONISATION = "removed synchronisation"
# What an edit replaces. Only a "fixed" one cannot be switched on at run time.
Form = Literal["value", "statement", "insertion", "fixed"]


@dataclass(frozen=True)
class Edit:
    """Puts a text in the place of a file's characters from `start` to `end`."""

    file: Path
    start: int
    end: int
    text: str
    form: Form = "fixed"


@dataclass(frozen=True)
class Mutant:
    """One small fault in a kernel."""

    name: str  # stays the same when other lines are edited
    family: str
    file: Path
    lines: range  # a check can reach the mutant if its kernels have one of these
    before: str
    after: str
    edits: tuple[Edit, ...]

    def rank(self, purpose: str) -> str:
        return hashlib.sha256(f"{purpose}/{self.name}".encode()).hexdigest()

    def half(self, seed: int) -> str:
        return ("tuning", "reported")[int(self.rank(f"half/{seed}"), 16) % 2]

    def __str__(self) -> str:
        return f"{self.name} {self.file.name}:{self.lines.start} {self.before} -> {self.after}"


class Names:
    """Names mutants by what they change. Alike ones are told apart by their order."""

    def __init__(self) -> None:
        self._repeats = Counter[str]()

    def next(self, *description: str) -> str:
        key = " ".join(description)
        self._repeats[key] += 1
        return hashlib.sha256(f"{key} {self._repeats[key]}".encode()).hexdigest()[:8]


def edited_sources(edits: Iterable[Edit]) -> dict[Path, str]:
    """Gives the new text of each file. The edits must not overlap."""
    sources: dict[Path, str] = {}
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end), reverse=True):
        source = sources.get(edit.file) or edit.file.read_text(encoding="utf-8")
        # Every other line keeps its number.
        lost_lines = source.count("\n", edit.start, edit.end) - edit.text.count("\n")
        sources[edit.file] = source[: edit.start] + edit.text + "\n" * lost_lines + source[edit.end :]
    return sources


def sample(mutants: Iterable[Mutant], count: int, seed: int) -> list[Mutant]:
    """Chooses at random, except that a few of each family come first, with all that remove a synchronisation."""
    shuffled = sorted(mutants, key=lambda mutant: mutant.rank(f"sample/{seed}"))
    taken = Counter[str]()

    def is_surplus(mutant: Mutant) -> bool:
        taken[mutant.family] += 1
        return taken[mutant.family] > _AT_LEAST_OF_A_FAMILY and mutant.family != REMOVED_SYNCHRONISATION

    return sorted(shuffled, key=is_surplus)[:count]
