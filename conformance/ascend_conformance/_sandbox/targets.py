"""Where an implementation runs: in the simulator or on a real device."""

from collections.abc import Callable
from typing import Any

from ascend_conformance._errors import UsageError
from ascend_conformance._model.observation import Observation
from ascend_conformance._model.plan import Settings
from ascend_conformance._options import PROFILES
from ascend_conformance._sandbox.placement import Placed
from ascend_conformance._sandbox.protocol import Evidence
from ascend_sim import Finding
from ascend_sim._coverage import Coverage
from ascend_sim._host import allocator, npu_device
from ascend_sim._patches import Patches
from ascend_sim._simulation import Simulation


class Target:
    """Its patches last as long as the child does."""

    name: str
    is_stand_in = False
    launches = 0
    configs = 1

    def __init__(self) -> None:
        self.guarding = allocator.Guarding()
        self.versions: dict[str, str] = {}
        self._patches = Patches()
        # The errors that a launch should go on past.
        self.is_known: Callable[[Observation], bool] = lambda observation: False

    def place(self, placed: Placed) -> None:
        raise NotImplementedError

    def begin(self, config: int) -> None:
        self.guarding.allocations.clear()

    def finish(self) -> None:
        """Waits for the device, whose errors surface here."""

    def release(self) -> None:
        """Called between cases."""

    def time(self, call: Callable[[], object]) -> float:
        raise UsageError(f"time on {self.name} says nothing of a device's speed")

    def observations(self) -> list[Observation]:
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
        return None

    def evidence(self) -> Evidence | None:
        return None


def _observation(found: Finding) -> Observation:
    facts: dict[str, Any] = dict(vars(found))
    facts |= {name: str(facts[name]) for name in ("location", "other_location") if facts[name]}
    return Observation(**facts, variety=found.argument or "" if found.kind == "out-of-bounds" else "")


class Simulated(Target):
    def __init__(self, settings: Settings, on_activity: Callable[[str], None]) -> None:
        super().__init__()
        self._simulation = Simulation(settings.soc, PROFILES[settings.profile].compile_seconds)
        if not settings.compiles:
            self._simulation.on_chip = None
        self._simulation.on_activity = on_activity
        self._simulation.is_known = lambda finding: self.is_known(_observation(finding))
        self._simulation.emits_warnings = self._simulation.stops_at_overflow = False
        self._simulation.install(self._patches, self.guarding)
        self.name = f"simulated {self._simulation.chip.name}"

    def place(self, placed: Placed) -> None:
        npu_device.place_on_npu(placed.tensor)

    def begin(self, config: int) -> None:
        super().begin(config)
        simulation = self._simulation
        simulation.findings.clear()
        simulation.unsupported.clear()
        simulation.launch_errors.clear()
        simulation.stops.clear()
        simulation.hints.clear()
        simulation.launches, simulation.most_configs, simulation.kept_config = 0, 1, config

    def observations(self) -> list[Observation]:
        self.launches, self.configs = self._simulation.launches, self._simulation.most_configs
        return list(map(_observation, self._simulation.findings))

    def swallowed_errors(self) -> list[Observation]:
        return list(map(_observation, self._simulation.launch_errors))

    def was_stopped(self) -> bool:
        return bool(self._simulation.stops)

    def hints(self) -> list[Observation]:
        return list(map(_observation, self._simulation.hints))

    def inconclusive(self) -> str | None:
        return next(map(str, self._simulation.unsupported), None)

    def evidence(self) -> Evidence:
        simulation = self._simulation
        evidence = Evidence(coverage=simulation.coverage, not_checked=sorted(simulation.not_checked))
        simulation.coverage = Coverage()
        if on_chip := simulation.on_chip:
            evidence.compiled = {key[:8]: plan is not None and not plan.failure for key, plan in on_chip.plans.items()}
            evidence.on_chip_bytes = on_chip.unified_bytes
        return evidence
