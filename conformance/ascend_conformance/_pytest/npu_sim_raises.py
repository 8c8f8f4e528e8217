"""Tells an exception that a test expected from one that the code under test hid."""

import sys
import unittest.case
from collections.abc import Callable
from typing import Any

import pytest

from ascend_sim import Finding
from ascend_sim._launching import finding_of
from ascend_sim._patches import Patches


def findings_behind(error: BaseException | None) -> list[Finding]:
    """Returns the findings of this exception, and of those that led to it."""
    chain: list[BaseException] = []
    while error is not None and not any(error is seen for seen in chain):
        chain.append(error)
        error = error.__cause__ or error.__context__
    return [finding for finding in map(finding_of, chain) if finding is not None]


def watch_expected_errors(patches: Patches, on_expected: Callable[[BaseException], None]) -> None:
    """Calls `on_expected` with what `pytest.raises` or unittest's `assertRaises` catches. Neither has a hook."""

    def fill(real: Callable[..., None], info: Any, caught: tuple[type, BaseException, Any]) -> None:
        on_expected(caught[1])
        real(info, caught)

    # Before pytest 8.4, `pytest.raises(error, function)` goes this way.
    from_exception = vars(pytest.ExceptionInfo)["from_exception"].__func__

    def make(info_class: type, exception: BaseException, *arguments: Any, **options: Any) -> Any:
        if sys._getframe(1).f_code.co_name == "raises":  # It also serves to print tracebacks.
            on_expected(exception)
        return from_exception(info_class, exception, *arguments, **options)

    def leave(real: Callable[..., bool], context: Any, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        was_caught = real(context, kind, error, traceback)
        if was_caught and error is not None:
            on_expected(error)
        return was_caught

    patches.wrap(pytest.ExceptionInfo, "fill_unfilled", fill)
    patches.attribute(pytest.ExceptionInfo, "from_exception", classmethod(make))
    patches.wrap(unittest.case._AssertRaisesContext, "__exit__", leave)
