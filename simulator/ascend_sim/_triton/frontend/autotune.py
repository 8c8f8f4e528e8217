"""Runs every config of an autotuned kernel, and leaves behind what a device's autotuner would.

On the first call with a key, a device times each config many times on the caller's own tensors, and then launches the
fastest. A later call launches only that one. The kernel is right only if both calls give the same results.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import Autotuner

from ascend_sim._session.findings import Finding, KernelFault, Unsupported
from ascend_sim._session.patches import Patches
from ascend_sim._session.record import Event
from ascend_sim._triton.frontend.later_versions import is_first_version
from ascend_sim._triton.frontend.source import definition
from ascend_sim._triton.frontend.tuner import TunerCall
from ascend_sim._triton.launcher import Launcher
from ascend_sim._triton.snapshot import roughly_the_same, same_bits, same_but_for_rounding
from ascend_sim._triton.trial import Trial

# Enough timed runs to tell a small drift from rounding. It is odd, so that a kernel that swaps cannot undo itself.
_MANY_REPEATS = 15


def _is_skipped_on_a_device(error: KernelFault | Unsupported) -> bool:
    """Triton's autotuner passes over a config that fails a static_assert or does not fit the chip."""
    overflows = isinstance(error, KernelFault) and error.finding.kind == "on-chip-overflow"
    return overflows or isinstance(error.__cause__, CompileTimeAssertionFailure)


class _Tuning:
    """Checks one call of an autotuned kernel. Configs are known by their number in `call.configs`."""

    def __init__(self, launcher: Launcher, call: TunerCall) -> None:
        self._launcher = launcher
        self._session = launcher.session
        self._call = call
        self._location = definition(call.tuner.base_fn)

    def run(self) -> Any:
        """Plays the call in each way that matters, and leaves the results of one. Returns what that one returns."""
        __tracebackhide__ = True
        session = self._session
        trials = self._usable_trials(only_compiles=session.autotune_config is not None)
        if not trials:
            return self._call.later_call(0)
        usable = list(trials)
        session.record.add(Event(configs=len(usable)))
        warnings = [trial.toolchain_warning for trial in trials.values() if trial.toolchain_warning]
        if len(warnings) == len(trials):
            session.warn(warnings[0])

        if session.autotune_config is None:
            kept = self._compare_configs(trials)
        else:
            kept = usable[session.autotune_config % len(usable)]
            trials = {kept: self._later_call(kept, Trial())}

        for chosen, later in trials.items():
            another = usable[usable.index(chosen) - 1]
            if first := self._spoiled_first_call(chosen, another, later):
                first.snapshot.redo()
                return first.returned
        if session.autotune_config is not None:
            trials[kept].snapshot.redo()
            return trials[kept].returned
        with self._launcher.trying(Trial()):
            if (self._call.tuner, self._call.key) in session.tuned:
                return self._call.later_call(kept)
            # Only its hooks can reset what the trials wrote through a table of addresses.
            return self._call.first_call(kept, timed=kept, repeats=0)

    def _usable_trials(self, only_compiles: bool) -> dict[int, Trial]:
        """Tries every config, and returns the trials of those that a device would not pass over."""
        trials = {}
        for number in range(len(self._call.configs)):
            try:
                trials[number] = self._later_call(number, Trial(only_compiles))
            except (KernelFault, Unsupported) as error:
                if not _is_skipped_on_a_device(error):
                    raise
        return trials

    def _later_call(self, chosen: int, trial: Trial) -> Trial:
        """Plays and undoes a call that finds this config in the autotuner's cache."""
        try:
            return self._play_and_undo(trial, lambda: self._call.later_call(chosen))
        except KernelFault as fault:
            remark = f"autotune config {self._call.configs[chosen].kwargs}"
            is_reset = fault.finding.argument in getattr(self._call.tuner, "reset_to_zero", ())
            if fault.finding.kind == "undefined-value" and is_reset:
                remark += "; reset_to_zero acts only on the first call with a key, so allocate with zeros"
            raise type(fault)(fault.finding.with_remark(remark)) from fault.__cause__

    def _first_call(self, chosen: int, timed: int, repeats: int = 1) -> Trial:
        """Plays and undoes a first call, which times one config and then launches the chosen one."""
        try:
            return self._play_and_undo(Trial(is_counted=False), lambda: self._call.first_call(chosen, timed, repeats))
        except KernelFault as fault:
            remark = "only after the autotuner's timed runs: name what they change in restore_value or reset_to_zero"
            raise KernelFault(fault.finding.with_remark(remark)) from fault.__cause__

    def _play_and_undo(self, trial: Trial, play: Callable[[], Any]) -> Trial:
        """Runs `play` as a trial, and then restores the tensors. The trial keeps what was written."""
        if self._call.has_tuning_hooks or any(config.pre_hook for config in self._call.configs):
            for name, tensor in self._call.tensors().items():
                trial.snapshot.save(name, tensor)
        try:
            with self._launcher.trying(trial):
                trial.returned = play()
        finally:
            trial.snapshot.undo()
        return trial

    def _compare_configs(self, trials: dict[int, Trial]) -> int:
        """Warns of configs that disagree. Returns the config whose results the caller should see."""
        first, *others = trials
        kept = first
        for other in others:
            mine = trials[first].snapshot
            theirs = trials[other].snapshot
            names = mine.differences(theirs, roughly_the_same)
            for name in names:
                configs = f"{self._call.configs[first].kwargs} and {self._call.configs[other].kwargs}"
                message = f"configs {configs} leave clearly different values in `{name}`"
                finding = Finding(
                    kind="autotune-mismatch",
                    severity="warning",
                    message=message,
                    location=self._location,
                    argument=name,
                )
                if mine.written <= set(names) or mine.left_unwritten(name) == theirs.left_unwritten(name):
                    self._session.warn(finding)
                    continue
                # Configs may use more or less of a workspace. If it is a result, the caller now meets the largest gap.
                self._session.record.add(Event(hint=finding))
                if theirs.left_unwritten(name) > trials[kept].snapshot.left_unwritten(name):
                    kept = other
        return kept

    def _spoiled_first_call(self, chosen: int, another: int, later: Trial) -> Trial | None:
        """Returns the first call with this key, if it leaves other values than a later call does."""
        call = self._call
        tuned = (call.tuner, call.key)
        if tuned in self._session.tuned:
            return None
        # A kernel that read what `torch.empty` returned has been reported already.
        if not call.has_tuning_hooks and later.snapshot.began_unwritten():
            return None
        # Another config also shows what a config leaves in elements that the chosen one does not write.
        first = self._first_call(chosen, timed=another)
        spoiled = later.snapshot.differences(first.snapshot, same_bits)
        if not spoiled:
            return None
        if self._session.autotune_config is None:
            self._session.tuned.add(tuned)

        repeated = self._first_call(chosen, timed=chosen)
        clearly_spoiled = later.snapshot.differences(repeated.snapshot, same_but_for_rounding)
        if not clearly_spoiled and later.snapshot.differences(repeated.snapshot, same_bits):
            repeated = self._first_call(chosen, timed=chosen, repeats=_MANY_REPEATS)
            clearly_spoiled = later.snapshot.differences(repeated.snapshot, same_but_for_rounding)

        # Some of what a kernel writes may be scratch that nobody reads, but not all of it.
        if clearly_spoiled and later.snapshot.written <= set(clearly_spoiled):
            finding = self._side_effect(clearly_spoiled)
            if not self._session.goes_past(finding):
                raise KernelFault(finding)
            return None
        self._session.record.add(Event(hint=replace(self._side_effect(spoiled), severity="warning")))
        return repeated if set(spoiled) <= set(clearly_spoiled) else first

    def _side_effect(self, names: list[str]) -> Finding:
        """Makes the finding that autotuning changes these arguments, with its remedy."""
        reset = [name for name in names if name in getattr(self._call.tuner, "reset_to_zero", ())]
        if reset:
            message = (
                f"the autotuner zeroes `{reset[0]}` only on the first call with a key, so later calls give other "
                f"results: pass it zeroed, or give triton.autotune restore_value={reset} in place of reset_to_zero"
            )
        else:
            message = (
                f"on the first call with a key, the autotuner runs the kernel many times on `{names[0]}`, which "
                f"changes the result: give triton.autotune restore_value={names}, or reset_to_zero for a sum from 0"
            )
        argument = (reset or names)[0]
        return Finding(kind="autotune-side-effect", message=message, location=self._location, argument=argument)


def _launch(launcher: Launcher, call: TunerCall) -> Any:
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
    return _Tuning(launcher, call).run() if call.configs else returned


def _subclasses(tuner_class: type) -> list[type]:
    """Returns the class and all that derive from it."""
    found = [tuner_class]
    children: list[type] = tuner_class.__subclasses__()
    for child in children:
        found += _subclasses(child)
    return found


def check_every_config(patches: Patches, launcher: Launcher) -> None:
    """Diverts the `run` of each of Triton's autotuners, also of those that are imported later."""

    def run_all(run: Callable[..., Any], tuner: Any, /, *arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        if Launcher.active is not launcher:
            return run(tuner, *arguments, **options)
        with launcher.session.launching():
            return _launch(launcher, TunerCall(run, tuner, arguments, options))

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
