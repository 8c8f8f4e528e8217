"""The section that `--npu-sim` adds to pytest's summary."""

import itertools
from collections.abc import Iterator

import msgspec

from ascend_conformance._pytest.npu_sim_known import OPTION
from ascend_conformance._torch_npu_cpu.install import answered_names
from ascend_sim.internal import Coverage


class Summary(msgspec.Struct):
    """What one process saw. Each worker of xdist sends its own to the controller."""

    launches: int = 0
    coverage: Coverage = msgspec.field(default_factory=Coverage)
    not_checked: set[str] = set()
    inconclusive: set[str] = set()  # the ids of tests and modules
    # A line for each finding that failed no test: an accepted one, an expected one or a warning.
    remarks: set[str] = set()
    used_entries: set[str] = set()
    late_faults: set[str] = set()  # found after the last test had been reported

    def merge(self, other: "Summary") -> None:
        """Adds what another process saw."""
        self.launches += other.launches
        self.coverage.merge(other.coverage)
        self.not_checked |= other.not_checked
        self.inconclusive |= other.inconclusive
        self.remarks |= other.remarks
        self.used_entries |= other.used_entries
        self.late_faults |= other.late_faults

    def lines(self, chip: str, entries: set[str]) -> Iterator[str]:
        """Gives the lines of the section. `entries` are those of the option `npu_sim_known`."""
        if self.launches:
            yield f"{self.launches} launches ran on a simulated {chip}, none on an NPU"
        else:
            yield f"no kernel was launched: 0 launches ran on a simulated {chip}, so no kernel was checked"
        names = ", ".join(answered_names())
        yield f"where tests call them, these operators of torch_npu were answered from the references: {names}"
        for fault in sorted(self.late_faults):
            yield f"FAILED outside any test: {fault}"
        if self.inconclusive:
            yield f"{len(self.inconclusive)} tests are inconclusive, since the simulator could not run them; see -rs"
        yield from sorted(self.remarks)
        for entry in sorted(entries - self.used_entries):
            yield f"not met, though {OPTION} lists it: {entry}"
        for reason in sorted(self.not_checked):
            yield f"not checked: {reason}"
        for file, locations in itertools.groupby(self.coverage.lines_never_run(), lambda location: location.file):
            yield f"kernel lines that never ran: {file}:{', '.join(str(location.line) for location in locations)}"
        for branch in self.coverage.branches_never_taken():
            yield f"branch never taken: {branch.location} ({branch.arm})"
