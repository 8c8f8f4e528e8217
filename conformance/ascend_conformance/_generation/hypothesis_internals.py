"""Every use of Hypothesis's private names. Each raises an error if a later Hypothesis has dropped the name."""

import contextlib
import math
import time
from collections.abc import Iterator
from typing import Any
from unittest import mock

import hypothesis

from ascend_conformance._errors import UsageError

_TIMING_KEY = "ascend-conformance"


def _private(owner: object, path: str) -> Any:
    """Looks up a dotted name, and says what to do if it is gone."""
    for name in path.split("."):
        if not hasattr(owner, name):
            raise UsageError(
                f"ascend-conformance needs `{path}`, which Hypothesis {hypothesis.__version__} does not have. "
                "Upgrade ascend-conformance, or install a version of Hypothesis from 6.140 to 6.178"
            )
        owner = getattr(owner, name)
    return owner


def _do_nothing(*arguments: object, **options: object) -> None:
    return None


def _switched_off(method: str) -> contextlib.AbstractContextManager[object]:
    """Replaces a method of Hypothesis with one that does nothing."""
    _private(hypothesis, method)
    return mock.patch(f"hypothesis.{method}", _do_nothing)


@contextlib.contextmanager
def independent_draws() -> Iterator[None]:
    """Switches off two features of Hypothesis while the engine draws its cases.

    - It mixes in constants from the source of loaded modules, so one seed would give other cases in another process.
    - It follows most examples with near copies, so a short run would have few different cases.
    """
    with (
        _switched_off("internal.conjecture.providers.HypothesisProvider._maybe_draw_constant"),
        _switched_off("internal.conjecture.engine.ConjectureRunner.generate_mutations_from"),
    ):
        yield


def read_constants_now() -> None:
    """Has Hypothesis read the constants of the loaded modules, as it would do inside a test's first draw.

    With this package in an editable install that takes a second, and the health check would blame the strategy.
    """
    _private(hypothesis, "internal.conjecture.providers._get_local_constants")()


def restart_deadline() -> None:
    """Takes the time that the running example has used so far off its deadline.

    A kernel's first call compiles it and later calls do not. Hypothesis would report that as a flaky test.
    """
    example = _private(hypothesis, "control.current_build_context")()
    # Time that is listed as spent on drawing does not count towards the deadline.
    draw_times: dict[str, float] = _private(example, "data.draw_times")
    draw_times.pop(_TIMING_KEY, None)
    elapsed = time.perf_counter() - _private(example, "data.start_time")
    draw_times[_TIMING_KEY] = elapsed - math.fsum(draw_times.values())
    # The entry must be gone before the health check for slow strategies reads the list.
    _private(hypothesis, "control.cleanup")(lambda: draw_times.pop(_TIMING_KEY, None))
