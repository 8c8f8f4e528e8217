"""Decides whether the programs of a launch can pass `sync_block_all` on a device.

A program keeps its core until it ends. Huawei documents that the barrier waits for every core of the launch, and
that it hangs if the launch has more blocks than the chip has cores.
"""

from dataclasses import dataclass

from ascend_sim._session.chips import Chip
from ascend_sim._session.findings import Location, Unsupported
from ascend_sim._triton.ascend_checks.grid import has_no_grid_limit


@dataclass(frozen=True, eq=False)
class Barrier:
    """A call of `sync_block_all`."""

    location: Location | None
    mode: str
    uses_cube: bool  # the kernel multiplies matrices, so each program takes a cube core

    def why_it_hangs(self, chip: Chip, programs: int, ended: int) -> str | None:
        """Explains why a device would wait here for ever, or returns None. Raises `Unsupported` if that is unknown."""
        if self.mode == "all_cube" and not self.uses_cube and programs > 1:
            reason = "the effect of an `all_cube` barrier in a kernel without `tl.dot` is unknown; use `all_vector`"
            raise Unsupported(reason, self.location)
        cores = chip.cube_cores if self.uses_cube else chip.vector_cores
        if programs > cores:
            if has_no_grid_limit():
                reason = f"the effect of a barrier is unknown when {programs:,} programs share {cores} cores"
                raise Unsupported(reason, self.location)
            return (
                f"this barrier waits for {programs:,} programs, but the chip runs only {cores} at once. "
                "Launch at most one program for each core"
            )
        if ended:
            return (
                f"this barrier waits for all {programs} programs, but {ended} of them ended without reaching it. "
                "Let every program reach it, even one that has no work"
            )
        return None
