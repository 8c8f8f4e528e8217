"""Tells an exception that a test expected from one that the code under test hid."""

import contextlib
import sys
import unittest.case
from collections.abc import Callable, Iterator
from types import TracebackType
from typing import Any
from unittest import mock

import pytest


@contextlib.contextmanager
def watching_expected_errors(on_expected: Callable[[BaseException], None]) -> Iterator[None]:
    """Calls `on_expected` with what `pytest.raises` or unittest's `assertRaises` catches. Neither has a hook."""
    real_fill = pytest.ExceptionInfo.fill_unfilled
    real_from_exception = vars(pytest.ExceptionInfo)["from_exception"].__func__
    real_exit = unittest.case._AssertRaisesContext.__exit__

    def fill(info: Any, caught: tuple[type[BaseException], BaseException, TracebackType]) -> None:
        _, error, _ = caught
        on_expected(error)
        real_fill(info, caught)

    # Before pytest 8.4, `pytest.raises(error, function)` goes this way.
    def from_exception(info_class: type, exception: BaseException, *arguments: Any, **options: Any) -> Any:
        if sys._getframe(1).f_code.co_name == "raises":  # It also serves to print tracebacks.
            on_expected(exception)
        return real_from_exception(info_class, exception, *arguments, **options)

    def leave(context: Any, kind: Any, error: BaseException | None, traceback: TracebackType | None) -> bool:
        was_caught = real_exit(context, kind, error, traceback)
        if was_caught and error is not None:
            on_expected(error)
        return was_caught

    with (
        mock.patch.object(pytest.ExceptionInfo, "fill_unfilled", fill),
        mock.patch.object(pytest.ExceptionInfo, "from_exception", classmethod(from_exception)),
        mock.patch.object(unittest.case._AssertRaisesContext, "__exit__", leave),
    ):
        yield
