"""A simulation: the settings, the diversions that are in force, and what has been found."""

import contextlib
import operator
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ascend_sim._ascend.compiler import find_compiler
from ascend_sim._ascend.grid import grid_finding, is_well_formed
from ascend_sim._ascend.lowering import DeviceLowering
from ascend_sim._ascend.on_chip import OnChipCheck
from ascend_sim._chips import DEFAULT_SOC, find_chip
from ascend_sim._coverage import Coverage
from ascend_sim._executor.kernel import Executable
from ascend_sim._executor.launch import Launch
from ascend_sim._findings import Finding, KernelFault, KernelWarning, Location, Unsupported
from ascend_sim._frontend.installation import find_installation, missing_triton
from ascend_sim._frontend.lowered import Lowered
from ascend_sim._host import allocator, npu_device, torch_npu
from ascend_sim._host.snapshot import Snapshot
from ascend_sim._patches import Patches

DEFAULT_COMPILE_SECONDS = 10.0


class Simulation:
    """Users read `findings`, `coverage`, `not_checked` and `launches`. The rest serves the front end and the suite."""

    def __init__(self, soc: str, compile_seconds: float, max_loop_steps: int | None = None) -> None:
        self.chip = find_chip(soc)
        self.installation = find_installation()
        self.findings: list[Finding] = []
        self.coverage = Coverage()
        self.not_checked: set[str] = set()
        self.launches = 0
        # Kept even if the caller catches them, so that a fallback path cannot hide a launch that did not run.
        self.unsupported: list[Unsupported] = []
        # Errors that a launch goes on past where it can, so that they do not hide others.
        self.is_known: Callable[[Finding], bool] = lambda finding: False
        self.on_activity: Callable[[str], None] = lambda activity: None
        self.emits_warnings = self.stops_at_overflow = True
        # With a number, trials only compile, and that usable config of each autotuned kernel runs.
        self.kept_config: int | None = None
        self.most_configs = 1
        self._max_loop_steps = max_loop_steps
        self._activity = "host"
        self._trial: Snapshot | None = None
        self._depth = 0
        self._covered: set[str] = set()
        compiler = find_compiler()
        is_ascend = self.installation is not None and self.installation.is_ascend
        self.on_chip = OnChipCheck(compiler, self.chip, compile_seconds) if compiler and is_ascend else None

    def install(self, patches: Patches, guarding: allocator.Guarding) -> None:
        allocator.poison_new_tensors(patches, guarding)
        npu_device.map_npu_to_cpu(patches)
        torch_npu.install_torch_npu(patches, self.chip, self.unsupported.append)
        if self.installation is not None:
            from ascend_sim._frontend.hooks import Hooks

            Hooks(self, self.installation).install(patches)

    @contextlib.contextmanager
    def activity(self, name: str) -> Iterator[None]:
        outer, self._activity = self._activity, name
        self.on_activity(name)
        try:
            yield
        finally:
            self._activity = outer
            self.on_activity(outer)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Records an error as it leaves the outermost launch."""
        __tracebackhide__ = True
        self._depth += 1
        try:
            yield
        except (KernelFault, Unsupported) as error:
            if self._depth > 1:
                raise
            if isinstance(error, KernelFault):
                self.findings.append(error.finding)
            else:
                self.unsupported.append(error)
            raise error.with_traceback(None) from None
        finally:
            self._depth -= 1

    @contextlib.contextmanager
    def trial(self) -> Iterator[Snapshot]:
        self._trial = snapshot = Snapshot()
        try:
            yield snapshot
        finally:
            self._trial = None
            snapshot.restore()

    def warn(self, finding: Finding) -> None:
        if any((known.kind, known.location) == (finding.kind, finding.location) for known in self.findings):
            return
        self.findings.append(finding)
        if self.emits_warnings:
            warnings.warn_explicit(f"{finding.kind}: {finding.message}", KernelWarning, *(finding.location or ("", 0)))

    def goes_past(self, error: Finding) -> bool:
        """Says whether a launch may go on past an error. If so, the error is recorded, once for each line."""
        if not self.is_known(error):
            return False
        if not any((seen.kind, seen.location) == (error.kind, error.location) for seen in self.findings):
            self.findings.append(error)
        return True

    def check_grid(self, grid: Sequence[int], kernel: Location) -> tuple[int, ...]:
        sizes = tuple(map(operator.index, grid))
        if finding := grid_finding(sizes, kernel):
            if finding.severity == "warning":
                self.warn(finding)
            elif not (is_well_formed(sizes) and self.goes_past(finding)):
                raise KernelFault(finding)
        return sizes

    def launch(self, executable: Executable, grid: Sequence[int], arguments: Mapping[str, Any]) -> None:
        kernel = executable.lowered
        with self.watching():
            x, y, z, *_ = *self.check_grid(grid, kernel.location), 1, 1
            with self.activity("compiling"):
                overflow = self._check_on_chip(kernel)
                if overflow and self._trial is not None:
                    raise KernelFault(overflow)
                device = DeviceLowering(kernel, self.chip, lambda: self.activity("compiling"), self.not_checked.add)
                launch = Launch(executable, (x, y, z), arguments, device, self.warn, self.goes_past)
            if self._trial is not None:
                if self.kept_config is not None:
                    return
                self._trial.save(launch.written)
            if kernel.key not in self._covered:
                self._covered.add(kernel.key)
                self.coverage.record_source(kernel.output.statements, kernel.output.compiled_statements)
            self.launches += 1
            if overflow and not self.stops_at_overflow:
                self.findings.append(overflow)
            with self.activity("simulating"):
                launch.run(self.coverage, self._max_loop_steps)
            if overflow and self.stops_at_overflow:
                raise KernelFault(overflow)

    def _check_on_chip(self, kernel: Lowered) -> Finding | None:
        if not kernel.is_ascend:
            self.not_checked.add("on-chip memory and Ascend's hazards: they need the triton-ascend front end")
        elif self.on_chip is None:
            self.not_checked.add("on-chip memory: it needs the `compiler` extra")
        elif plan := self.on_chip.plan(kernel):
            if plan.failure:
                self.not_checked.add(f"on-chip memory of {kernel.name}: {plan.failure}")
            elif plan.buffer:
                return self.on_chip.finding(kernel, plan)
        return None


@contextlib.contextmanager
def simulate(
    soc: str = DEFAULT_SOC, *, compile_seconds: float = DEFAULT_COMPILE_SECONDS, max_loop_steps: int | None = None
) -> Iterator[Simulation]:
    """Runs every Triton launch in the block on the CPU, with all checks on, and maps the `npu` device to the CPU.

    An error raises `KernelFault`, a hazard emits `KernelWarning`, and what cannot be simulated raises `Unsupported`.
    `compile_seconds` is the budget of the on-chip memory check. `max_loop_steps` is when a `while` loop counts as
    endless; by default 250,000 plus the number of elements in the launch's tensors.
    """
    simulation = Simulation(soc, compile_seconds, max_loop_steps)
    if simulation.installation is None:
        raise missing_triton()
    with Patches() as patches:
        simulation.install(patches, allocator.Guarding())
        yield simulation
