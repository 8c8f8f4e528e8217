"""Hands a simulation on to the Python processes that are started during it.

An environment variable describes the simulation, and `startup/sitecustomize.py` on PYTHONPATH acts on it.
"""

import inspect
import multiprocessing.util
import os
import pkgutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from ascend_sim._session.forks import MailboxAddress, RemoteMailbox
from ascend_sim._session.options import Options
from ascend_sim._session.patches import Patches
from ascend_sim._session.record import Record
from ascend_sim._session.session import Session

# A process in which this is empty is not simulated.
_VARIABLE = "ASCEND_SIM_PARENT"
_STARTUP_FOLDER = str(Path(__file__).with_name("startup"))
_POPEN_SIGNATURE = inspect.signature(subprocess.Popen.__init__)


class Inheritance(msgspec.Struct):
    """What a subprocess needs to continue a simulation."""

    options: Options
    # The first is that of the innermost simulation.
    mailboxes: list[MailboxAddress]
    # Functions to call once the simulation runs, each as `MODULE:NAME`.
    setups: list[str]

    def connect(self, record: Record) -> None:
        """Makes a record send its entries to the parents."""
        record.parents = [RemoteMailbox(address) for address in self.mailboxes if address.is_reachable()]

    def run_setups(self) -> None:
        for name in self.setups:
            pkgutil.resolve_name(name)()

    def encoded(self) -> str:
        return msgspec.json.encode(self).decode()


def _described_simulation() -> Inheritance | None:
    encoded = os.environ.get(_VARIABLE)
    return msgspec.json.decode(encoded, type=Inheritance) if encoded else None


def read_inheritance() -> Inheritance | None:
    """Returns the simulation in which this process was started, if that still runs."""
    inheritance = _described_simulation()
    if inheritance is None or not any(address.is_reachable() for address in inheritance.mailboxes):
        return None
    return inheritance


def run_in_subprocesses(setup: Callable[[], None]) -> None:
    """Has each subprocess of the running simulation call this module-level function when its simulation starts."""
    inheritance = _described_simulation()
    name = f"{setup.__module__}:{setup.__name__}"
    if inheritance is not None and name not in inheritance.setups:
        inheritance.setups.append(name)
        os.environ[_VARIABLE] = inheritance.encoded()


def _as_text(environment: Mapping[Any, Any] | None) -> dict[str, str]:
    """Copies the `env` argument of `Popen`, which may also hold bytes and paths."""
    if environment is None:
        return dict(os.environ)
    return {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}


def _python_path(environment: Mapping[str, str]) -> str:
    """Returns the environment's PYTHONPATH with the startup folder at its front."""
    folders = environment.get("PYTHONPATH", "")
    others = [folder for folder in folders.split(os.pathsep) if folder != _STARTUP_FOLDER] if folders else []
    return os.pathsep.join([_STARTUP_FOLDER, *others])


def follow_subprocesses(patches: Patches, session: Session) -> None:
    """Has the Python processes that are started from now on simulate too, and report to the session's record."""
    outer = _described_simulation() if session.record.outer else None
    inheritance = Inheritance(session.options, session.record.addresses(), outer.setups if outer else [])
    patches.environment(_VARIABLE, inheritance.encoded())
    patches.environment("PYTHONPATH", _python_path(os.environ))

    def start(initialise: Callable[..., None], /, *arguments: Any, **options: Any) -> None:
        """Adds the two variables, also where a test has changed PYTHONPATH or gives an environment of its own."""
        call = _POPEN_SIGNATURE.bind(*arguments, **options)
        environment = _as_text(call.arguments.get("env"))
        environment.setdefault(_VARIABLE, os.environ.get(_VARIABLE, inheritance.encoded()))
        if environment[_VARIABLE]:
            call.arguments["env"] = environment | {"PYTHONPATH": _python_path(environment)}
        initialise(*call.args, **call.kwargs)

    def spawn(function: Callable[..., int], *arguments: Any) -> int:
        """multiprocessing does not use `Popen`."""
        with Patches() as during_the_start:
            during_the_start.environment("PYTHONPATH", _python_path(os.environ))
            return function(*arguments)

    patches.wrap(subprocess.Popen, "__init__", start)
    patches.wrap(multiprocessing.util, "spawnv_passfds", spawn)
