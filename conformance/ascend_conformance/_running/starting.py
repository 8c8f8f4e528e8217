"""Prepares this process to run the cases of one implementation."""

import os
import sys
from collections.abc import Callable

from ascend_conformance._declaration.plain_schema import as_plain_data
from ascend_conformance._environment import installed_versions
from ascend_conformance._errors import NotRunnable
from ascend_conformance._model.plan import Settings
from ascend_conformance._naming import builtin_ascend_c_kernel, builtin_kernel
from ascend_conformance._operators import find_operator
from ascend_conformance._running.case_runner import CaseRunner
from ascend_conformance._running.device import Device
from ascend_conformance._running.loader import Loader
from ascend_conformance._running.setup import Loaded, Setup
from ascend_conformance._running.simulated import Simulated
from ascend_conformance._running.targets import Target
from ascend_sim import SetupError
from ascend_sim.internal import require_compiler


def open_target(settings: Settings, on_activity: Callable[[str], None], skips_task_queue: bool) -> Target:
    return Simulated(settings, on_activity) if settings.target == "sim" else Device(settings.target, skips_task_queue)


def _require_runnable(setup: Setup, target: Target) -> None:
    """Raises `NotRunnable` for a kernel of our own that this machine has no means to run."""
    if setup.declaration is not None:
        return
    if target.is_stand_in and setup.implementation == builtin_kernel(setup.operator):
        if not find_operator(setup.operator).details.runs_on_host:
            raise NotRunnable("Triton kernels cannot run on the stand-in")
    if isinstance(target, Simulated) and setup.implementation == builtin_ascend_c_kernel(setup.operator):
        try:
            require_compiler()
        except SetupError as error:
            raise NotRunnable(str(error)) from None


def start(setup: Setup, on_activity: Callable[[str], None]) -> tuple[CaseRunner, Loaded]:
    """Opens the target, and loads the operator and the implementation into this process."""
    os.chdir(setup.folder)
    del sys.argv[1:]
    sys.path[:] = list(dict.fromkeys([*setup.import_path, *sys.path]))
    # Python's cache goes by whole seconds, and would hide an edit made just after a run.
    sys.dont_write_bytecode = True
    target = open_target(setup.settings, on_activity, setup.skips_task_queue)
    on_activity("host")
    _require_runnable(setup, target)
    loader = Loader(setup.implementation, setup.declaration)
    declared = loader.declared()
    operator = declared or find_operator(setup.operator)
    implementation = loader.implementation(operator)
    on_activity("suite")
    loaded = Loaded(
        device=target.name,
        versions=installed_versions() | target.versions,
        schema=as_plain_data(declared) if declared else None,
        supported_options=implementation.supported_options,
        near_misses=implementation.near_misses,
        domain=implementation.domain,
    )
    return CaseRunner(operator, implementation, target, on_activity), loaded
