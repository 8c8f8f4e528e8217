"""Steers Triton's real autotuner through one call, by replacing its cache and its clock."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from triton.runtime import TensorWrapper

from ascend_sim._device.allocator import is_in_host_memory
from ascend_sim._session.patches import Patches
from ascend_sim._triton.frontend.host_descriptor import TensorDescriptor


class _Chosen(BaseException):
    """Stops the autotuner as it stores its choice. Its first argument is the key."""


class _StoppingCache(dict[Any, Any]):
    """An empty cache that stops the autotuner when it stores its choice."""

    def __setitem__(self, key: Any, config: Any) -> None:
        raise _Chosen(key)


class _FullCache(dict[Any, Any]):
    """Holds one config under every key."""

    def __init__(self, config: Any) -> None:
        self._config = config

    def __contains__(self, key: object) -> bool:
        return True

    def __missing__(self, key: object) -> Any:
        return self._config


class TunerCall:
    """One call of an autotuned kernel, which can be played in each of the ways in which a device may play it."""

    def __init__(
        self, run: Callable[..., Any], tuner: Any, arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> None:
        self.tuner = tuner
        self.configs: list[Any] = []  # what is left after pruning
        self.key: object = None
        self._run = run
        self._arguments = arguments
        self._options = options

    @property
    def has_tuning_hooks(self) -> bool:
        """Says whether the autotuner does something around each timed run."""
        names = ("reset_to_zero", "restore_value", "user_defined_pre_hook", "user_defined_post_hook")
        return any(getattr(self.tuner, name, None) for name in names)

    def tensors(self) -> dict[str, torch.Tensor]:
        given = {**dict(zip(self.tuner.arg_names, self._arguments)), **self._options}
        wrappers = (TensorWrapper, TensorDescriptor)
        unwrapped = {name: value.base if isinstance(value, wrappers) else value for name, value in given.items()}
        return {name: value for name, value in unwrapped.items() if is_in_host_memory(value)}

    def find_configs(self) -> Any:
        """Sets `configs` and `key`. If there is nothing to time, it launches instead, and returns what that does."""

        def note(config: Any, time: Callable[[], None]) -> float:
            self.configs.append(config)
            return 0.0

        try:
            return self._play(_StoppingCache(), note)
        except _Chosen as chosen:
            self.key = chosen.args[0]
            return None

    def later_call(self, chosen: int) -> Any:
        """A call whose key is in the autotuner's cache: one launch, with no reset before it."""
        return self._play(_FullCache(self.configs[chosen]), lambda config, time: 0.0)

    def first_call(self, chosen: int, timed: int, repeats: int) -> Any:
        """The first call with a key. A device times every config, many times; this times one, `repeats` times."""
        numbers = itertools.count()

        def measure(config: Any, time: Callable[[], None]) -> float:
            number = next(numbers)
            if number == timed:
                for _ in range(repeats):
                    time()
            return 0.0 if number == chosen else 1.0

        return self._play({}, measure)

    def _play(self, cache: dict[Any, Any], measure: Callable[[Any, Callable[[], None]], float]) -> Any:
        """`measure` gets each config and a function that makes one timed run of it, and returns its time."""
        __tracebackhide__ = True
        tuner = self.tuner

        def bench(real: Callable[..., Any], /, *arguments: Any, config: Any, **options: Any) -> list[float]:
            return [measure(config, lambda: real(*arguments, config=config, **options))] * 3

        def batch_bench(real: Callable[..., Any], /, *arguments: Any, configs: Any, **options: Any) -> Any:
            return {
                config: measure(config, lambda config=config: real(*arguments, configs=[config], **options))  # type: ignore[misc]
                for config in configs
            }

        with Patches() as patches:
            patches.attribute(tuner, "cache", cache)
            patches.attribute(tuner, "cache_results", False)
            patches.attribute(tuner, "auto_profile_dir", None)
            if hasattr(tuner, "_batch_bench"):
                # Ascend's autotuner, from 3.2.1 on. Without parallel compiling it runs a config once before timing it.
                patches.attribute(tuner, "compile_parallel", False)
                patches.attribute(tuner, "do_bench", lambda call, **_: 0.0)
                patches.wrap(tuner, "_batch_bench", batch_bench)
            else:
                patches.attribute(tuner, "do_bench", lambda call, **_: call())
            patches.wrap(tuner, "_bench", bench)
            return self._run(tuner, *self._arguments, **self._options)
