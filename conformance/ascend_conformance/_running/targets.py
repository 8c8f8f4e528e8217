"""Where an implementation runs: in the simulator or on a real device."""

import contextlib
from collections.abc import Callable

from ascend_conformance._errors import CannotJudge, UsageError
from ascend_conformance._model.observation import Observation
from ascend_conformance._running.placement import Placed
from ascend_conformance._running.results import Evidence
from ascend_sim.internal import GuardPolicy


class Target:
    """Where an implementation runs. A target's patches of torch last until it is closed."""

    name: str
    is_stand_in = False
    # The simulator does that for an implementation that takes no others.
    gives_cpu_tensors = False

    def __init__(self) -> None:
        self.guarding = GuardPolicy()
        self.versions: dict[str, str] = {}
        self._patches = contextlib.ExitStack()
        # The errors that a launch should go on past.
        self.is_known: Callable[[Observation], bool] = lambda observation: False

    @property
    def launches(self) -> int:
        """The number of kernels that the last call is known to have launched."""
        return 0

    @property
    def configs(self) -> int:
        """The most configs that an autotuned kernel of the last call has."""
        return 1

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
        """Gives the faults and hazards of the last call."""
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
