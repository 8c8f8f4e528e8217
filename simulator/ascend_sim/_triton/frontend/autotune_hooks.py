"""Diverts each call of one of Triton's autotuners to the simulator."""

from collections.abc import Callable
from typing import Any

from triton.runtime import Autotuner

from ascend_sim._session.findings import Unsupported
from ascend_sim._session.patches import Patches
from ascend_sim._triton.frontend.autotune import Tuning
from ascend_sim._triton.frontend.later_versions import is_first_version
from ascend_sim._triton.frontend.source import definition
from ascend_sim._triton.frontend.tuned_keys import TunedKeys
from ascend_sim._triton.frontend.tuner import TunerCall
from ascend_sim._triton.launcher import Launcher


def _launch(launcher: Launcher, call: TunerCall, keys: TunedKeys) -> Any:
    """Makes one call of an autotuned kernel."""
    __tracebackhide__ = True
    try:
        returned = call.find_configs()
    except TypeError as error:
        has_no_configs = [config.kwargs for config in call.tuner.configs] == [{}]
        if has_no_configs and is_first_version(launcher.installation) and "missing" in str(error):
            reason = f"{launcher.installation} does not generate configs here, as later versions can: {error}"
            raise Unsupported(reason, definition(call.tuner.base_fn)) from error
        raise
    return Tuning(launcher, call, keys).run() if call.configs else returned


def _subclasses(tuner_class: type) -> list[type]:
    """Returns the class and all that derive from it."""
    found = [tuner_class]
    children: list[type] = tuner_class.__subclasses__()
    for child in children:
        found += _subclasses(child)
    return found


def check_every_config(patches: Patches, launcher: Launcher) -> None:
    """Diverts the `run` of each of Triton's autotuners, also of those that are imported later."""
    keys = TunedKeys(launcher.session)
    patches.callback(keys.forget)

    def run_all(run: Callable[..., Any], tuner: Any, /, *arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        if Launcher.active is not launcher:
            return run(tuner, *arguments, **options)
        with launcher.session.launching():
            return _launch(launcher, TunerCall(run, tuner, arguments, options), keys)

    def divert(tuner_class: type) -> None:
        """Ascend's own autotuner has a `run` of its own. Its module differs by version, and may be imported later."""
        if "run" in vars(tuner_class) and tuner_class.__module__.startswith("triton."):
            patches.wrap(tuner_class, "run", run_all)

    for tuner_class in _subclasses(Autotuner):
        divert(tuner_class)
    earlier = vars(Autotuner).get("__init_subclass__")

    def divert_new(tuner_class: type) -> None:
        if earlier is not None:
            earlier.__func__(tuner_class)
        divert(tuner_class)

    patches.attribute(Autotuner, "__init_subclass__", classmethod(divert_new))
