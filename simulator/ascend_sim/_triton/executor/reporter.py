"""Makes the findings of one launch, and decides whether the launch goes on after each."""

from collections.abc import Callable
from typing import Any, NoReturn

from ascend_sim._session.findings import Finding, KernelFault, Location

Grid = tuple[int, int, int]


class Reporter:
    """Knows the running program, and passes its findings on to the session."""

    def __init__(self, grid: Grid, warn: Callable[[Finding], None], goes_past: Callable[[Finding], bool]) -> None:
        self.number = 0  # of the running program
        self._grid = grid
        self._warn = warn
        self._goes_past = goes_past
        self._passed: set[tuple[str, Location | None]] = set()

    @property
    def program(self) -> Grid:
        return self.ids_of(self.number)

    def ids_of(self, number: int) -> Grid:
        rest, x = divmod(number, self._grid[0])
        z, y = divmod(rest, self._grid[1])
        return x, y, z

    def finding(self, kind: str, message: str, location: Location | None, **details: Any) -> Finding:
        """Makes a finding in the running program."""
        return Finding(kind=kind, message=message, location=location, program=self.program, **details)

    def report(self, finding: Finding) -> None:
        """Reports what the launch can go on from. It does so after a warning or a known error."""
        if finding.severity == "warning":
            self._warn(finding)
        elif self._goes_past(finding):
            self._passed.add((finding.kind, finding.location))
        else:
            self.stop(finding)

    def has_passed(self, kind: str, location: Location | None) -> bool:
        """Says whether the launch has gone past such an error, which then needs no more attention."""
        return (kind, location) in self._passed

    def stop(self, finding: Finding) -> NoReturn:
        """Reports an error that the launch cannot go on from, known or not."""
        raise KernelFault(finding)
