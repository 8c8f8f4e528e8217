"""Which lines and branches of kernels ran, over any number of launches and specialisations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ascend_sim._session.findings import Location


class Branch(NamedTuple):
    """One way that an `if` or a loop can go."""

    location: Location
    arm: str  # "true" or "false" of an `if`, or the "body" of a loop


@dataclass
class CoverageBlock:
    """Lines of a kernel that always run together."""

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
        """Adds a kernel's statements, and those of them that no constexpr has removed."""
        self._statements.update(statements)
        self._compiled.update(compiled)

    def record(self, coverage_blocks: Sequence[CoverageBlock], hits: Sequence[int]) -> None:
        """Adds one launch, in which each block ran if its hit is not 0."""
        for block, hit in zip(coverage_blocks, hits):
            ran = bool(hit)
            for line in block.lines:
                self.lines[line] = ran or self.lines.get(line, False)
            if block.branch:
                self.branches[block.branch] = ran or self.branches.get(block.branch, False)

    def merge(self, other: "Coverage") -> None:
        """Adds what another coverage knows. A line or branch has run if it ran in either."""
        self.record_source(other._statements, other._compiled)
        for line, ran in other.lines.items():
            self.lines[line] = ran or self.lines.get(line, False)
        for branch, ran in other.branches.items():
            self.branches[branch] = ran or self.branches.get(branch, False)

    def lines_run(self) -> list[Location]:
        run = {line for line, ran in self.lines.items() if ran}
        # A statement that made no operation, such as the assignment of a constant, counts as run.
        without_operations = self._compiled - self.lines.keys()
        return sorted(run | without_operations)

    def branches_taken(self) -> list[Branch]:
        return sorted(branch for branch, ran in self.branches.items() if ran)

    def lines_never_run(self) -> list[Location]:
        not_run = {line for line, ran in self.lines.items() if not ran}
        removed_by_constexpr = self._statements - self._compiled
        return sorted(not_run | removed_by_constexpr)

    def branches_never_taken(self) -> list[Branch]:
        return sorted(branch for branch, ran in self.branches.items() if not ran)
