"""The simulator, as a place in which an implementation runs."""

import contextlib
from collections.abc import Callable

from ascend_conformance._model.observation import Observation
from ascend_conformance._model.plan import Settings
from ascend_conformance._options import PROFILES
from ascend_conformance._running.placement import Placed
from ascend_conformance._running.results import Evidence
from ascend_conformance._running.targets import Target
from ascend_sim import Finding, Options, Simulation
from ascend_sim.internal import Coverage, sampling

# Enough of a key to tell specialisations apart.
_SHORT_KEY_LENGTH = 8


def as_observation(found: Finding) -> Observation:
    """Converts a finding of the simulator to the suite's form."""
    # Accesses outside two different tensors are two faults, even on one line.
    variety = ""
    if found.kind == "out-of-bounds" and found.argument:
        variety = found.argument
    return Observation(
        kind=found.kind,
        message=found.message,
        own_severity=found.severity,
        location=str(found.location) if found.location else None,
        other_location=str(found.other_location) if found.other_location else None,
        program=found.program,
        argument=found.argument,
        index=found.index,
        variety=variety,
    )


class Simulated(Target):
    """The simulator, as a target. Each call of the implementation has a capture of its own."""

    def __init__(self, settings: Settings, on_activity: Callable[[str], None]) -> None:
        super().__init__()
        options = Options(
            soc=settings.soc,
            compile_kernels=settings.compiles,
            compile_seconds=PROFILES[settings.profile].compile_seconds,
            compile_every_layout=settings.compiles_every_layout,
            emit_warnings=False,
            raise_on_chip_overflow=False,
            # The judge reads every result, and itself reports one that was never written.
            check_host_reads=False,
        )
        self._simulation = Simulation(
            options,
            is_known=lambda finding: self.is_known(as_observation(finding)),
            on_activity=on_activity,
            guard_policy=self.guarding,
        )
        self._patches.enter_context(self._simulation)
        self.name = f"simulated {self._simulation.chip.name}"
        self._config: int | None = None
        # The inputs of an operator that runs on the host are never placed.
        self._gives_npu_tensors = False
        # The coverage of the captures that have ended since `evidence` was last called.
        self._new_coverage = Coverage()

    @property
    def launches(self) -> int:
        return self._simulation.capture.launches

    @property
    def configs(self) -> int:
        return self._simulation.capture.most_variants

    def place(self, placed: Placed) -> None:
        if not self.gives_cpu_tensors:
            placed.share_with_simulator()
            self._gives_npu_tensors = True

    def begin(self, config: int) -> None:
        super().begin(config)
        self._config = config
        self._restart_capture()

    def sampling(self) -> contextlib.AbstractContextManager[None]:
        return sampling()

    def _restart_capture(self) -> None:
        ended = self._simulation.restart_capture(autotune_config=self._config)
        self._new_coverage.merge(ended.coverage)

    def observations(self) -> list[Observation]:
        capture = self._simulation.capture
        device_warnings = self._device_warnings() if capture.launches else []
        return list(map(as_observation, capture.findings + device_warnings))

    def _device_warnings(self) -> list[Finding]:
        """Gives none if the suite has itself passed CPU tensors."""
        if self.gives_cpu_tensors or not self._gives_npu_tensors:
            return []
        return self._simulation.capture.device_warnings

    def notes(self) -> list[str]:
        if self.gives_cpu_tensors:
            return ["the implementation on npu tensors: it refuses them, so it was given CPU tensors"]
        # Without a kernel, the implementation may never have been meant for an NPU.
        warnings = [] if self._simulation.capture.launches else self._device_warnings()
        return [f"whether it runs on an NPU: {found.location} mixes CPU and npu tensors" for found in warnings]

    def swallowed_errors(self) -> list[Observation]:
        return list(map(as_observation, self._simulation.capture.launch_errors))

    def was_stopped(self) -> bool:
        return bool(self._simulation.capture.stops)

    def hints(self) -> list[Observation]:
        return list(map(as_observation, self._simulation.capture.hints))

    def inconclusive(self) -> str | None:
        return next(map(str, self._simulation.capture.unsupported), None)

    def evidence(self) -> Evidence:
        """Ends the case. Gives the coverage that is new since the last call, and the totals of the rest."""
        simulation = self._simulation
        self._restart_capture()
        coverage = self._new_coverage
        self._new_coverage = Coverage()
        return Evidence(
            coverage=coverage,
            not_checked=sorted(simulation.not_checked),
            compiled={key[:_SHORT_KEY_LENGTH]: was_planned for key, was_planned in simulation.compiled.items()},
            on_chip_bytes=dict(simulation.on_chip_bytes),
        )
