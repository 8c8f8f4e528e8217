"""The public `Simulation`, which joins the core, the simulated device and the front ends."""

import contextlib
from collections.abc import Callable, Iterator, Mapping

from ascend_sim._ascendc.registration import AscendCFrontEnd
from ascend_sim._device import backend, npu_device
from ascend_sim._device.poisoning import GuardPolicy
from ascend_sim._host import subprocesses
from ascend_sim._host.install import install_host
from ascend_sim._session.capture import Capture
from ascend_sim._session.chips import DEFAULT_SOC, Chip
from ascend_sim._session.coverage import Coverage
from ascend_sim._session.findings import Finding, SetupError
from ascend_sim._session.front_end import FrontEnd
from ascend_sim._session.options import DEFAULT_COMPILE_SECONDS, Options
from ascend_sim._session.patches import Patches
from ascend_sim._session.session import Session
from ascend_sim._triton.registration import TritonFrontEnd

_FRONT_ENDS: tuple[FrontEnd, ...] = (TritonFrontEnd(), AscendCFrontEnd())
# Holds the simulation that this process has from its parent.
_INHERITED = contextlib.ExitStack()


def _installed_front_ends() -> list[FrontEnd]:
    return [front_end for front_end in _FRONT_ENDS if front_end.is_installed()]


def require_front_end() -> None:
    """Raises `SetupError` if no front end is installed, or if one is broken."""
    if not _installed_front_ends():
        raise SetupError("\n".join(front_end.why_missing() for front_end in _FRONT_ENDS))


def describe_front_ends() -> str:
    """Names the installed front ends and their versions. Raises `SetupError` if one is broken."""
    return " and ".join(front_end.describe() for front_end in _installed_front_ends())


def preload() -> None:
    """Imports the installed front ends now, so that a process forked from this one starts a simulation quickly."""
    for front_end in _installed_front_ends():
        front_end.preload()


class Simulation:
    """A context manager in which kernels run on the CPU with checks, and torch has a simulated `npu` device.

    `simulate` is the short way to make one. Unlike that, this class also works with no front end installed.

    A launch goes on, where it can, past an error for which `is_known` returns True, so that it does not hide others.
    `on_activity` is called with "compiling", "simulating" or "host" whenever the process turns to that.
    `guard_policy` says when new tensors get guard zones.
    """

    def __init__(
        self,
        options: Options | None = None,
        *,
        is_known: Callable[[Finding], bool] | None = None,
        on_activity: Callable[[str], None] | None = None,
        guard_policy: GuardPolicy | None = None,
    ) -> None:
        self._session = Session(options or Options(), is_known, on_activity)
        self._guard_policy = guard_policy or GuardPolicy()
        self._front_ends = _installed_front_ends()
        self._patches: Patches | None = None

    def __enter__(self) -> "Simulation":
        if self._patches is not None:
            raise RuntimeError("this Simulation has been entered before; make a new one")
        session = self._session
        if not backend.is_loaded():
            with session.activity("compiling"):
                npu_device.start_device()
        with Patches() as patches:
            session.install(patches)
            npu_device.install_device(patches, self._guard_policy)
            install_host(patches, session)
            for front_end in self._front_ends:
                front_end.install(session, patches)
            self._patches = patches.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        if self._patches is not None:
            self._patches.close()

    @property
    def chip(self) -> Chip:
        return self._session.chip

    @property
    def findings(self) -> list[Finding]:
        """The faults and hazards of the current capture."""
        return self.capture.findings

    @property
    def coverage(self) -> Coverage:
        """The lines and branches of kernels that have run, over all captures."""
        return self._session.record.coverage

    @property
    def not_checked(self) -> set[str]:
        """What could not be checked, and why, over all captures."""
        return self._session.record.not_checked

    @property
    def launches(self) -> int:
        """The number of launches, over all captures."""
        return self._session.record.launches

    @property
    def compiled(self) -> Mapping[str, bool]:
        """For the key of each specialisation, whether Ascend's compiler has planned its on-chip memory."""
        return self._session.compilations.was_planned

    @property
    def on_chip_bytes(self) -> Mapping[str, int]:
        """For the name of each compiled kernel, the most bytes of the unified buffer that it takes."""
        return self._session.compilations.on_chip_bytes

    @property
    def capture(self) -> Capture:
        """What has been found since the simulation began, or since the last `restart_capture`."""
        return self._session.record.capture

    def restart_capture(self, *, autotune_config: int | None = None, retune: bool = False) -> Capture:
        """Starts an empty capture, as between two tests, and returns the one that ends.

        During the new capture, each autotuned kernel runs only its usable config number `autotune_config`. With None,
        it runs them all. With `retune`, autotuners act as if they had seen no key yet.
        """
        self._session.variant = autotune_config
        if retune:
            self._session.seen_launches.clear()
        return self._session.record.restart_capture()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Records a `KernelFault` or `Unsupported` that leaves the block, as if it had left a launch."""
        __tracebackhide__ = True
        with self._session.watching():
            yield


def join_parent_simulation() -> None:
    """Starts a simulation for the rest of this process, if a process that is simulating has started it."""
    inheritance = subprocesses.read_inheritance()
    if inheritance is None:
        return
    simulation = Simulation(inheritance.options)
    inheritance.connect(simulation._session.record)
    _INHERITED.enter_context(simulation)
    inheritance.run_setups()


def leave_parent_simulation() -> None:
    """Ends that simulation, in a process that judges its launches by itself."""
    _INHERITED.close()


@contextlib.contextmanager
def simulate(
    soc: str = DEFAULT_SOC, *, compile_seconds: float = DEFAULT_COMPILE_SECONDS, max_loop_steps: int | None = None
) -> Iterator[Simulation]:
    """Runs every Triton launch in the block on the CPU, with all checks on, on a simulated `npu` device.

    An error raises `KernelFault`, a hazard emits `KernelWarning`, and what cannot be simulated raises `Unsupported`.
    `compile_seconds` is the budget of the on-chip memory check. `max_loop_steps` is when a `while` loop counts as
    endless; by default 250,000 plus the number of elements in the launch's tensors.
    """
    simulation = Simulation(Options(soc=soc, compile_seconds=compile_seconds, max_loop_steps=max_loop_steps))
    require_front_end()
    with simulation:
        try:
            yield simulation
        except Exception as error:
            # Python 3.11 shows these under the traceback.
            for hint in simulation.capture.hints:
                vars(error).setdefault("__notes__", []).append(f"This may be the cause: {hint}")
            raise
