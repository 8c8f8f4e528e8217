"""Takes each Triton launch through the checks of its grid, through Ascend's tools, and into the executor."""

import contextlib
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import torch
from torch.utils._pytree import tree_map_only

from ascend_sim._device import graphs
from ascend_sim._device.recording import as_captured
from ascend_sim._session.coverage import Coverage
from ascend_sim._session.findings import Finding, KernelFault, Location, SetupError
from ascend_sim._session.record import RecordEntry
from ascend_sim._session.session import Session
from ascend_sim._triton.ascend_checks.compiler import find_compiler
from ascend_sim._triton.ascend_checks.grid import grid_finding, is_well_formed
from ascend_sim._triton.ascend_checks.lowering import DeviceLowering
from ascend_sim._triton.ascend_checks.toolchain import Toolchain, Verdict
from ascend_sim._triton.executor.kernel import Executable
from ascend_sim._triton.executor.launch import KernelArgument, Launch
from ascend_sim._triton.installation import Installation
from ascend_sim._triton.lowered import Lowered
from ascend_sim._triton.trial import Trial


class Launcher:
    """Runs the Triton launches of one session."""

    # The launcher of the innermost simulation.
    active: ClassVar["Launcher | None"] = None

    def __init__(self, session: Session, installation: Installation) -> None:
        self.session = session
        self.installation = installation
        options = session.options
        self.toolchain = Toolchain(
            find_compiler(), session.chip, options.compile_seconds, session.compilations, options.compile_every_layout
        )
        self._trial: Trial | None = None
        # The keys of the specialisations whose statements the coverage already knows.
        self._covered: set[str] = set()

    @contextlib.contextmanager
    def trying(self, trial: Trial) -> Iterator[None]:
        """Makes the launches in the block part of an autotuner's trial."""
        outer = self._trial
        self._trial = trial
        try:
            yield
        finally:
            self._trial = outer

    def check_grid(self, grid: Sequence[int], kernel: Location) -> tuple[int, ...]:
        """Reports a grid that Ascend's runtime would refuse. Returns the grid as plain integers."""
        session = self.session
        sizes = tuple(map(operator.index, grid))
        finding = grid_finding(sizes, lambda: session.launching_line() or kernel)
        if finding is None:
            return sizes
        if finding.severity == "warning":
            session.warn(finding)
        elif not (is_well_formed(sizes) and session.goes_past(finding)):
            raise KernelFault(finding)
        return sizes

    def launch(self, executable: Executable, grid: Sequence[int], arguments: Mapping[str, KernelArgument]) -> None:
        """Compiles and runs a kernel. One that overflows on-chip memory still runs, so that its values are checked."""
        session = self.session
        kernel = executable.lowered
        sizes = self.check_grid(grid, kernel.location)
        x, y, z = (*sizes, 1, 1)[:3]
        if self._trial is not None and self._trial.repeats(kernel.key, sizes, arguments):
            return
        with session.activity("compiling"):
            launch = Launch(executable, (x, y, z), arguments, DeviceLowering(kernel, session), session)
            overflow = None if session.is_sampling else self._compile(kernel)
        if self._trial is not None:
            if self._trial.only_compiles:
                return
            self._trial.snapshot.save_written(launch.written)
            self._trial.modules.append(kernel.module)
        elif graphs.is_current_stream_capturing():
            captured = tree_map_only(torch.Tensor, as_captured, dict(arguments))
            graphs.defer(lambda: launch_in_active_simulation(executable, grid, captured))
            return
        raises = session.options.raise_on_chip_overflow
        if overflow and not raises:
            session.record.add(RecordEntry(finding=overflow))
        self._run(launch, kernel)
        if overflow and raises and not session.goes_past(overflow):
            raise KernelFault(overflow)

    def _compile(self, kernel: Lowered) -> Finding | None:
        """Records what Ascend's tools say of the kernel. Returns an overflow, after which the launch can still run."""
        verdict = self._ask_toolchain(kernel)
        if verdict.not_checked:
            self.session.record.note_not_checked(verdict.not_checked)
        if kernel.is_ascend and kernel.makes_descriptors:
            self.session.record.note_not_checked(
                f"blocks that cross the edge of a descriptor in {kernel.name}: the simulator pads and clips them, "
                "but triton-ascend 3.2.0 and 3.2.1 read and write the whole block"
            )
        if self._trial is not None:
            self._trial.toolchain_warning = verdict.warning
            if verdict.overflow:
                raise KernelFault(verdict.overflow)
        elif verdict.warning:
            self.session.warn(verdict.warning)
        return verdict.overflow

    def _ask_toolchain(self, kernel: Lowered) -> Verdict:
        """Returns the verdict of Ascend's tools, or says why they were not asked."""
        if not kernel.is_ascend:
            return Verdict(not_checked="on-chip memory and Ascend's hazards: they need the triton-ascend front end")
        if not self.session.options.compile_kernels:
            return Verdict(not_checked="on-chip memory, and whether kernels compile: `compile_kernels` is off")
        return self.toolchain.verdict(kernel)

    def _run(self, launch: Launch, kernel: Lowered) -> None:
        """Runs the launch, and records it with its coverage even if it fails."""
        coverage = Coverage()
        if kernel.key not in self._covered and not self.session.is_sampling:
            self._covered.add(kernel.key)
            coverage.record_source(kernel.output.statements, kernel.output.compiled_statements)
        try:
            with self.session.activity("simulating"):
                # A line of a sampled launch has run, but nothing judges what it computed.
                launch.run(Coverage() if self.session.is_sampling else coverage)
        finally:
            is_counted = self._trial is None or self._trial.is_counted
            self.session.record.add(RecordEntry(launches=int(is_counted), coverage=coverage))


def launch_in_active_simulation(
    executable: Executable, grid: Sequence[int], arguments: Mapping[str, KernelArgument]
) -> None:
    """Launches a kernel in the innermost simulation, which need not be the one that compiled it."""
    launcher = active_launcher()
    with launcher.session.launching():
        launcher.launch(executable, grid, arguments)


def active_launcher() -> Launcher:
    if Launcher.active is None:
        raise SetupError("this kernel was compiled in a simulation, so it can be launched only in one")
    return Launcher.active
