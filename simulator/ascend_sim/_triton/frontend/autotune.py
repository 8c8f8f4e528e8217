"""Runs every config of an autotuned kernel, and leaves behind what a device's autotuner would.

On the first call with a key, a device times each config many times on the caller's own tensors, and then launches the
fastest. A later call launches only that one. The kernel is right only if both calls give the same results.
"""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from triton.compiler.errors import CompileTimeAssertionFailure

from ascend_sim._device import graphs
from ascend_sim._session.findings import Finding, KernelFault, Unsupported
from ascend_sim._session.record import RecordEntry
from ascend_sim._triton.agreement import loosest, tolerance_for
from ascend_sim._triton.frontend.source import definition
from ascend_sim._triton.frontend.tuned_keys import TunedKeys
from ascend_sim._triton.frontend.tuner import TunerCall
from ascend_sim._triton.launcher import Launcher
from ascend_sim._triton.snapshot import roughly_the_same, same_bits, same_but_for_noise, same_but_for_rounding
from ascend_sim._triton.trial import Trial

# Enough timed runs to tell a small drift from rounding. It is odd, so that a kernel that swaps cannot undo itself.
_MANY_REPEATS = 15


def _is_skipped_on_a_device(error: KernelFault | Unsupported) -> bool:
    """Triton's autotuner passes over a config that fails a static_assert or does not fit the chip."""
    overflows = isinstance(error, KernelFault) and error.finding.kind == "on-chip-overflow"
    return overflows or isinstance(error.__cause__, CompileTimeAssertionFailure)


class Tuning:
    """Checks one call of an autotuned kernel. Configs are known by their number in `call.configs`."""

    def __init__(self, launcher: Launcher, call: TunerCall, keys: TunedKeys) -> None:
        self._launcher = launcher
        self._session = launcher.session
        self._call = call
        self._keys = keys
        self._location = definition(call.tuner.base_fn)

    def run(self) -> Any:
        """Plays the call in each way that matters, and leaves the results of one. Returns what that one returns."""
        __tracebackhide__ = True
        session = self._session
        if session.is_sampling:
            return self._call.later_call(0)
        if graphs.is_current_stream_capturing():
            return self._capture()
        is_stale = self._reuse_stale_configs()
        trials = self._usable_trials(only_compiles=session.variant is not None)
        if not trials:
            return self._call.later_call(0)
        usable = list(trials)
        self._keys.remember(self._call, [self._call.configs[number] for number in usable])
        session.record.add(RecordEntry(variants=len(usable)))
        trials = {number: trial for number, trial in trials.items() if not trial.is_repeat}
        usable = list(trials)
        warnings = [trial.toolchain_warning for trial in trials.values() if trial.toolchain_warning]
        if len(warnings) == len(trials):
            session.warn(warnings[0])

        if session.variant is None:
            kept = self._compare_configs(trials)
        else:
            kept = usable[session.variant % len(usable)]
            trials = {kept: self._later_call(kept, Trial())}

        if is_stale:
            with self._launcher.trying(Trial()):
                return self._call.later_call(kept)
        for chosen, later in trials.items():
            another = usable[usable.index(chosen) - 1]
            if first := self._spoiled_first_call(chosen, another, later):
                first.snapshot.redo()
                return first.returned
        if session.variant is not None:
            trials[kept].snapshot.redo()
            return trials[kept].returned
        with self._launcher.trying(Trial()):
            if (self._call.tuner, self._call.key) in session.seen_launches:
                return self._call.later_call(kept)
            # Only its hooks can reset what the trials wrote through a table of addresses.
            return self._call.first_call(kept, timed=kept, repeats=0)

    def _capture(self) -> Any:
        """Puts one config into the graph that is being captured. A device cannot time the configs then."""
        __tracebackhide__ = True
        variant = self._session.variant
        tuned = (self._call.tuner, self._call.key)
        if self._call.key not in self._call.tuner.cache and tuned not in self._session.seen_launches:
            graphs.note_host_wait("triton.autotune")
        usable = list(self._usable_trials(only_compiles=True)) or [0]
        return self._call.later_call(usable[(variant or 0) % len(usable)])

    def _reuse_stale_configs(self) -> bool:
        """Takes the configs of an earlier call with this key, as a device does. Says whether they differ."""
        stale = self._keys.stale_configs(self._call)
        if not stale:
            return False
        self._call.configs = stale
        message = (
            f"an earlier call with the same key left the configs {[config.kwargs for config in stale]}, and a device "
            "does not prune again: add the arguments that pruning reads to the key of triton.autotune"
        )
        hint = Finding(kind="autotune-mismatch", severity="warning", message=message, location=self._location)
        self._session.record.add(RecordEntry(hint=hint))
        return True

    def _usable_trials(self, only_compiles: bool) -> dict[int, Trial]:
        """Tries every config, and returns the trials of those that a device would not pass over."""
        trials = {}
        launches: dict[object, object] = {}
        for number, config in enumerate(self._call.configs):
            # The suite knows a config by its number, and a hook may change what a launch reads.
            may_skip = not only_compiles and config.pre_hook is None
            trial = Trial(only_compiles, earlier_launches=launches if may_skip else None)
            try:
                trials[number] = self._later_call(number, trial)
            except (KernelFault, Unsupported) as error:
                if not _is_skipped_on_a_device(error):
                    raise
                launches.clear()  # A config that repeats this one is not usable either.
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
        tolerance = loosest(tolerance_for(module) for trial in trials.values() for module in trial.modules)
        written = trials[first].snapshot.written
        inputs = [tensor for name, tensor in self._call.tensors().items() if name not in written]
        same = functools.partial(roughly_the_same, tolerance=tolerance, inputs=inputs)
        for other in others:
            mine = trials[first].snapshot
            theirs = trials[other].snapshot
            names = mine.differences(theirs, same)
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
                self._session.record.add(RecordEntry(hint=finding))
                if theirs.left_unwritten(name) > trials[kept].snapshot.left_unwritten(name):
                    kept = other
        return kept

    def _spoiled_first_call(self, chosen: int, another: int, later: Trial) -> Trial | None:
        """Returns the first call with this key, if it leaves other values than a later call does."""
        call = self._call
        tuned = (call.tuner, call.key)
        if tuned in self._session.seen_launches:
            return None
        # A kernel that read what `torch.empty` returned has been reported already.
        if not call.has_tuning_hooks and later.snapshot.began_unwritten():
            return None
        # Another config also shows what a config leaves in elements that the chosen one does not write.
        first = self._first_call(chosen, timed=another)
        spoiled = later.snapshot.differences(first.snapshot, same_bits)
        if not spoiled:
            return None
        if self._session.variant is None:
            self._session.seen_launches.add(tuned)

        repeated = self._first_call(chosen, timed=chosen)
        clearly_spoiled = later.snapshot.differences(repeated.snapshot, same_but_for_rounding)
        if not clearly_spoiled and later.snapshot.differences(repeated.snapshot, same_bits):
            repeated = self._first_call(chosen, timed=chosen, repeats=_MANY_REPEATS)
            clearly_spoiled = later.snapshot.differences(repeated.snapshot, same_but_for_rounding)

        # Some of what a kernel writes may be scratch that nobody reads, but not all of it.
        if later.snapshot.written <= set(clearly_spoiled):
            results = clearly_spoiled
        else:
            results = self._drifting_data(chosen, later, clearly_spoiled)
        if results:
            finding = self._side_effect(results)
            if not self._session.goes_past(finding):
                raise KernelFault(finding)
            return None
        self._session.record.add(RecordEntry(hint=replace(self._side_effect(spoiled), severity="warning")))
        return repeated if set(spoiled) <= set(clearly_spoiled) else first

    def _drifting_data(self, chosen: int, later: Trial, spoiled: list[str]) -> list[str]:
        """Names the spoiled arguments that are no scratch: they held data, and each timed run moves it further."""
        names = [name for name in spoiled if name in later.snapshot.written and later.snapshot.began_with_data(name)]
        if not names:
            return []
        once = self._first_call(chosen, timed=chosen)
        often = self._first_call(chosen, timed=chosen, repeats=_MANY_REPEATS)
        drifting = once.snapshot.differences(often.snapshot, same_but_for_noise)
        return [name for name in names if name in drifting]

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
