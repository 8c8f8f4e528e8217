"""Where an implementation runs: in the simulator or on a real device."""

import contextlib
from collections.abc import Callable

from ascend_conformance._errors import CannotJudge, UsageError
from ascend_conformance._model.observation import Observation
from ascend_conformance._model.plan import Settings
from ascend_conformance._options import PROFILES
from ascend_conformance._running.placement import Placed
from ascend_conformance._running.results import Evidence
from ascend_sim import Finding, Options, Simulation
from ascend_sim.internal import Coverage, GuardPolicy, sampling

# Enough of a key to tell specialisations apart.
_SHORT_KEY_LENGTH = 8


class Target:
    """Where an implementation runs. A target's patches of torch last until it is closed."""

    name: str
    is_stand_in = False
    # The simulator does that for an implementation that takes no others.
    gives_cpu_tensors = False
    launches = 0
    configs = 1

    def __init__(self) -> None:
        self.guarding = GuardPolicy()
        self.versions: dict[str, str] = {}
        self._patches = contextlib.ExitStack()
        # The errors that a launch should go on past.
        self.is_known: Callable[[Observation], bool] = lambda observation: False

    def place(self, placed: Placed) -> None:
        """Puts an argument on the target's device."""
        raise NotImplementedError

    def begin(self, config: int) -> None:
        """Prepares for one call, in which each autotuned kernel uses its config number `config`."""
        self.guarding.allocations.clear()

    def finish(self) -> None:
        """Waits for the device, whose errors surface here."""

    def release(self) -> None:
        """Frees what is no longer needed between two cases."""

    def close(self) -> None:
        """Undoes the target's patches."""
        self._patches.close()

    def time(self, call: Callable[[], object]) -> float:
        """Returns the seconds that a call takes."""
        raise UsageError(f"time on {self.name} says nothing of a device's speed")

    def sampling(self) -> contextlib.AbstractContextManager[None]:
        """Gives a context in which a call on huge tensors does only a sample of its work."""
        raise CannotJudge("inconclusive", "only the simulator can run a huge case")

    def observations(self) -> list[Observation]:
        """Gives the faults and hazards of the last call, and updates `launches` and `configs`."""
        return []

    def notes(self) -> list[str]:
        """Says what the last call leaves unchecked."""
        return []

    def swallowed_errors(self) -> list[Observation]:
        """Gives the exceptions that left a launch. They were swallowed if the implementation returned all the same."""
        return []

    def was_stopped(self) -> bool:
        """Says whether a fault ended a launch early, so that the results mean nothing."""
        return False

    def hints(self) -> list[Observation]:
        """Gives what may explain a wrong result, but is no fault if the results are right."""
        return []

    def inconclusive(self) -> str | None:
        """Says why the last call could not be run in full, if it could not."""
        return None

    def evidence(self) -> Evidence | None:
        """Gives what shows how thoroughly the kernels were checked."""
        return None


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
        self.launches = capture.launches
        self.configs = capture.most_variants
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
