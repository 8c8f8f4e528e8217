"""The grids that Ascend's runtime launches."""

import math
import os
from collections.abc import Callable

from ascend_sim._session.findings import Finding, Location

MAX_PROGRAMS = 65_535


def has_no_grid_limit() -> bool:
    """Reads the switch as triton-ascend's backend does."""
    return os.environ.get("TRITON_ALL_BLOCKS_PARALLEL", "").lower() in ("true", "1")


def is_well_formed(sizes: tuple[int, ...]) -> bool:
    return 1 <= len(sizes) <= 3 and min(sizes) >= 0


def grid_finding(sizes: tuple[int, ...], locate: Callable[[], Location]) -> Finding | None:
    """Says what is wrong with a grid, if anything. `locate` gives the line of the launch."""
    programs = math.prod(sizes)
    if not is_well_formed(sizes):
        problem = "is not one to three sizes of 0 or more"
    elif programs > MAX_PROGRAMS and not has_no_grid_limit():
        problem = (
            f"has {programs:,} programs and Ascend launches at most {MAX_PROGRAMS:,}: "
            "launch one program for each core and loop inside it"
        )
    elif programs == 0:
        message = f"the grid {sizes} is empty, which some versions of Ascend's runtime refuse: skip the launch"
        return Finding(kind="empty-grid", severity="warning", message=message, location=locate())
    else:
        return None
    return Finding(kind="grid-limit", message=f"the grid {sizes} {problem}", location=locate())
