"""A launch that an autotuner makes."""

from collections.abc import Mapping, Sequence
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
    # The launches of the other configs' trials. A trial that would repeat one of them is not run.
    earlier_launches: dict[object, object] | None = None
    is_repeat: bool = False

    def repeats(self, kernel_key: str, grid: Sequence[int], arguments: Mapping[str, object]) -> bool:
        """Says whether another config has made this very launch, as one does that differs only in `num_warps`."""
        if self.earlier_launches is None:
            return False
        values = (repr(value) if isinstance(value, (int, float)) else id(value) for value in arguments.values())
        launch = (kernel_key, tuple(grid), *values)
        self.is_repeat = launch in self.earlier_launches
        self.earlier_launches[launch] = arguments  # While the tensors live, their ids stay theirs.
        return self.is_repeat
