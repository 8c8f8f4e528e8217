"""A simulation: the settings, the diversions that are in force, and what has been found."""

import contextlib
import operator
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ascend_sim._ascend.compiler import find_compiler
from ascend_sim._ascend.grid import grid_finding, is_well_formed
from ascend_sim._ascend.lowering import DeviceLowering
from ascend_sim._ascend.toolchain import Toolchain, Verdict
from ascend_sim._chips import DEFAULT_SOC, find_chip
from ascend_sim._coverage import Coverage
from ascend_sim._executor.kernel import Executable
from ascend_sim._executor.launch import Launch
from ascend_sim._findings import Finding, KernelFault, KernelWarning, Location, SetupError, Unsupported
from ascend_sim._frontend.installation import find_installation, missing_triton
from ascend_sim._frontend.lowered import Lowered
from ascend_sim._host import allocator, npu_device, torch_npu
from ascend_sim._launching import launch_error, launching_line
from ascend_sim._patches import Patches
from ascend_sim._record import News, Record
from ascend_sim._trial import Trial

DEFAULT_COMPILE_SECONDS = 10.0


class _Launches:
    """Lets one thread launch at a time, and knows how deeply its launches are nested."""

    lock = threading.RLock()
    depth = 0

    @classmethod
    def reset_in_child(cls) -> None:
        """Another thread may have been launching at the fork, and the child does not have that thread."""
        if cls.lock.acquire(blocking=False):
            cls.lock.release()
        else:
            cls.lock = threading.RLock()
            cls.depth = 0


os.register_at_fork(after_in_child=_Launches.reset_in_child)


class Simulation(Record):
    """Users read `findings`, `coverage`, `not_checked` and `launches`. The rest serves the front end and the suite."""

    # The innermost simulation that is installed.
    active: "Simulation | None" = None

    def __init__(self, soc: str, compile_seconds: float, max_loop_steps: int | None = None) -> None:
        super().__init__()
        self.chip = find_chip(soc)
        self.installation = find_installation()
        # Errors that a launch goes on past where it can, so that they do not hide others.
        self.is_known: Callable[[Finding], bool] = lambda finding: False
        self.on_activity: Callable[[str], None] = lambda activity: None
        self.emits_warnings = self.stops_at_overflow = True
        # With a number, trials only compile, and that usable config of each autotuned kernel runs.
        self.kept_config: int | None = None
        # Each autotuner and key whose first call spoiled something. As on a device, later calls do not.
        self.tuned: set[object] = set()
        self._max_loop_steps = max_loop_steps
        self._activity = "host"
        self._trial: Trial | None = None
        self._covered: set[str] = set()
        # With None, neither Ascend's lowering nor its compiler is asked to accept kernels.
        self.on_chip: Toolchain | None = Toolchain(find_compiler(), self.chip, compile_seconds)

    def install(self, patches: Patches, guarding: allocator.Guarding) -> None:
        if outer := Simulation.active:
            self.outer = outer
            self.is_known = outer.is_known
            self.on_activity = outer.on_activity
        patches.attribute(Simulation, "active", self)
        allocator.poison_new_tensors(patches, guarding)
        npu_device.map_npu_to_cpu(patches)
        torch_npu.install_torch_npu(patches, self.chip, self.note_unsupported)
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
        """Records a fault, or what cannot be simulated, as it leaves the block."""
        __tracebackhide__ = True
        try:
            yield
        except KernelFault as fault:
            self.add(News(finding=fault.finding, stopped_the_launch=True))
            raise fault.with_traceback(None) from None
        except Unsupported as error:
            self.note_unsupported(error)
            raise error.with_traceback(None) from None

    @contextlib.contextmanager
    def launching(self) -> Iterator[None]:
        """Surrounds each layer of a launch, such as an autotuner. Records any error that leaves the outermost."""
        __tracebackhide__ = True
        with _Launches.lock:
            _Launches.depth += 1
            try:
                with self._recording_errors() if _Launches.depth == 1 else contextlib.nullcontext():
                    yield
            finally:
                _Launches.depth -= 1

    @contextlib.contextmanager
    def _recording_errors(self) -> Iterator[None]:
        __tracebackhide__ = True
        with self.watching():
            try:
                yield
            except (KernelFault, Unsupported):
                raise
            except (SetupError, MemoryError) as error:
                self.note_unsupported(Unsupported(f"a launch could not be simulated: {error!r}", launching_line()))
                raise
            except Exception as error:
                self.add(News(launch_error=launch_error(error)))
                raise

    @contextlib.contextmanager
    def trying(self, trial: Trial) -> Iterator[None]:
        """Makes the launches in the block part of an autotuner's trial."""
        outer = self._trial
        self._trial = trial
        try:
            yield
        finally:
            self._trial = outer

    def warn(self, finding: Finding) -> None:
        if self.has_found(finding):
            return
        self.add(News(finding=finding, is_once_per_line=True))
        if self.emits_warnings and not self.is_known(finding):
            warnings.warn_explicit(f"{finding.kind}: {finding.message}", KernelWarning, *(finding.location or ("", 0)))

    def goes_past(self, error: Finding) -> bool:
        """Says whether a launch may go on past an error. If so, the error is recorded, once for each line."""
        if not self.is_known(error):
            return False
        if not self.has_found(error):
            self.add(News(finding=error, is_once_per_line=True))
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
        trial = self._trial
        x, y, z, *_ = *self.check_grid(grid, kernel.location), 1, 1
        with self.activity("compiling"):
            device = DeviceLowering(kernel, self.chip, lambda: self.activity("compiling"), self.note_not_checked)
            launch = Launch(executable, (x, y, z), arguments, device, self.warn, self.goes_past)
            overflow = self._compile(kernel)
        if trial is not None:
            if trial.only_compiles:
                return
            trial.snapshot.save_written(launch.written)
        if overflow and not self.stops_at_overflow:
            self.add(News(finding=overflow))
        self._run(launch, kernel)
        if overflow and self.stops_at_overflow and not self.goes_past(overflow):
            raise KernelFault(overflow)

    def _compile(self, kernel: Lowered) -> Finding | None:
        """Notes what Ascend's tools say of the kernel. Returns an overflow, after which the launch can still run."""
        verdict = self._ask_toolchain(kernel)
        if verdict.not_checked:
            self.note_not_checked(verdict.not_checked)
        if self._trial is not None:
            self._trial.toolchain_warning = verdict.warning
            if verdict.overflow:
                raise KernelFault(verdict.overflow)
        elif verdict.warning:
            self.warn(verdict.warning)
        return verdict.overflow

    def _run(self, launch: Launch, kernel: Lowered) -> None:
        coverage = Coverage()
        if kernel.key not in self._covered:
            self._covered.add(kernel.key)
            coverage.record_source(kernel.output.statements, kernel.output.compiled_statements)
        try:
            with self.activity("simulating"):
                launch.run(coverage, self._max_loop_steps)
        finally:
            is_counted = self._trial is None or self._trial.is_counted
            self.add(News(launches=int(is_counted), coverage=coverage))

    def _ask_toolchain(self, kernel: Lowered) -> Verdict:
        if not kernel.is_ascend:
            return Verdict(not_checked="on-chip memory and Ascend's hazards: they need the triton-ascend front end")
        if self.on_chip is None:
            return Verdict(not_checked="on-chip memory: it needs the `compiler` extra")
        return self.on_chip.verdict(kernel)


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
        try:
            yield simulation
        except Exception as error:
            # Python 3.11 shows these under the traceback.
            for hint in simulation.hints:
                vars(error).setdefault("__notes__", []).append(f"This may be the cause: {hint}")
            raise
