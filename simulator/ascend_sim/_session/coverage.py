"""Which lines and branches of kernels ran, over any number of launches and specialisations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ascend_sim._session.findings import Location


class Branch(NamedTuple):
    location: Location
    arm: str  # "true" or "false" of an `if`, or the "body" of a loop


@dataclass
class CoverageBlock:
    """Code that runs as a whole."""

    branch: Branch | None = None
    lines: set[Location] = field(default_factory=set)


@dataclass
class Coverage:
    """Each line and branch that is known, with whether it ran. A line that a constexpr removed did not."""

    lines: dict[Location, bool] = field(default_factory=dict)
    branches: dict[Branch, bool] = field(default_factory=dict)
    _statements: set[Location] = field(default_factory=set)
    _compiled: set[Location] = field(default_factory=set)

    def record_source(self, statements: Iterable[Location], compiled: Iterable[Location]) -> None:
        self._statements.update(statements)
        self._compiled.update(compiled)

    def record(self, coverage_blocks: Sequence[CoverageBlock], hits: Sequence[int]) -> None:
        for stretch, hit in zip(coverage_blocks, hits):
            self.lines.update({line: bool(hit) for line in stretch.lines if not self.lines.get(line)})
            if stretch.branch and not self.branches.get(stretch.branch):
                self.branches[stretch.branch] = bool(hit)

    def merge(self, other: "Coverage") -> None:
        self.record_source(other._statements, other._compiled)
        self.lines.update({line: ran for line, ran in other.lines.items() if not self.lines.get(line)})
        self.branches.update({branch: ran for branch, ran in other.branches.items() if not self.branches.get(branch)})

    def lines_run(self) -> list[Location]:
        return sorted({line for line, ran in self.lines.items() if ran} | (self._compiled - self.lines.keys()))

    def branches_taken(self) -> list[Branch]:
        return sorted(branch for branch, ran in self.branches.items() if ran)

    def lines_never_run(self) -> list[Location]:
        return sorted({line for line, ran in self.lines.items() if not ran} | (self._statements - self._compiled))

    def branches_never_taken(self) -> list[Branch]:
        return sorted(branch for branch, ran in self.branches.items() if not ran)
