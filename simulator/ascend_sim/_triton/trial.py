"""A launch that an autotuner makes."""

from dataclasses import dataclass, field
from typing import Any

from ascend_sim._session.findings import Finding
from ascend_sim._triton.ir.nodes import Module
from ascend_sim._triton.snapshot import Snapshot


@dataclass
class Trial:
    """The settings and the results of one trial of a config."""

    only_compiles: bool = False
    is_counted: bool = True  # in `Simulation.launches`
    snapshot: Snapshot = field(default_factory=Snapshot)
    modules: list[Module] = field(default_factory=list)  # of the kernels that ran
    # What Ascend's tools hold against this config. A device passes over such a config if it has another.
    toolchain_warning: Finding | None = None
    returned: Any = None
