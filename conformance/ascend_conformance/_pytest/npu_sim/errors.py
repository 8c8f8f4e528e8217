"""Sorts the exception that ended a test: it is either a gap of the simulator or the test's own failure."""

import builtins
import re
import traceback
from collections.abc import Iterator
from pathlib import Path

import pytest

from ascend_conformance._model.observation import Observation
from ascend_conformance._running.tracebacks import describe_error, is_at_a_raise, is_lack_of_memory, users_location
from ascend_sim import KernelFault, SetupError, Unsupported

_GROUP = getattr(builtins, "BaseExceptionGroup", ())  # Python 3.10 has none.
# The packages that come with a device. The simulator has only a part of them.
_DEVICE_PACKAGE = re.compile(r"(torch_npu|torch\.npu|torchair|acl|tbe|te)(\.|$)")
# What torch says when it has no CPU code for an operator, or for one of its dtypes.
_NO_CPU_CODE = re.compile(r"not implemented for '\w+'|Could not run '\S+' with arguments from the '\w+' backend")
# The parts of the simulator that run no code of the user's, and that report bad input with a `raise`.
_INNER_PART = re.compile(r"/ascend_sim/_triton/(executor|ir)/")
_LONGEST_REASON = 300
TOO_LARGE = "too large to simulate"


class OverBudget(pytest.skip.Exception):  # type: ignore[name-defined,misc]
    """Stops a test that is too large to simulate. As with a skip, `except Exception` does not catch it."""


class Hang(pytest.fail.Exception):  # type: ignore[name-defined,misc]
    """Stops a test that would never end."""


def errors_behind(error: BaseException | None) -> Iterator[BaseException]:
    """Gives an exception, and all those that it wraps or that led to it."""
    waiting: list[object] = [error]
    seen = set()
    while waiting:
        each = waiting.pop()
        if not isinstance(each, BaseException) or id(each) in seen:
            continue
        seen.add(id(each))
        yield each
        waiting += [each.__context__, each.__cause__, *each.args]
        if isinstance(each, _GROUP):
            waiting += getattr(each, "exceptions", ())


def _module_at_fault(error: BaseException) -> str:
    """Names the module that could not be imported, or that lacks an attribute."""
    if isinstance(error, ImportError):
        return error.name or ""
    if isinstance(error, AttributeError) and isinstance(error.obj, type(builtins)):
        return error.obj.__name__
    return ""


def _is_simulators_own_bug(error: BaseException) -> bool:
    """Says whether an exception happened by accident, deep inside the simulator."""
    innermost = None
    entry = error.__traceback__
    while entry is not None:
        file = entry.tb_frame.f_code.co_filename
        if "/numpy/" not in file and not file.startswith("<"):
            innermost = entry
        entry = entry.tb_next
    if innermost is None or not isinstance(error, Exception) or isinstance(error, (KernelFault, Warning)):
        return False
    return _INNER_PART.search(innermost.tb_frame.f_code.co_filename) is not None and not is_at_a_raise(innermost)


def gap_behind(error: BaseException | None) -> str | None:
    """Says what the simulator lacks, if that is what led to an exception."""
    for each in errors_behind(error):
        if isinstance(each, (Unsupported, SetupError, OverBudget)):
            return str(each) or TOO_LARGE
        if is_lack_of_memory(each):
            return _at_users_line(each, f"{TOO_LARGE}: it asked for more memory than it may take (--npu-sim-memory)")
        if isinstance(each, ModuleNotFoundError) and (each.name or "").startswith("triton."):
            return _at_users_line(each, f"this version of Triton lacks a module that others may have: {each.name}")
        if _DEVICE_PACKAGE.match(_module_at_fault(each)):
            return _at_users_line(each, f"the simulator lacks this: {describe_error(each)}")
        if isinstance(each, RuntimeError) and _NO_CPU_CODE.search(str(each)):
            return _at_users_line(each, f"torch cannot do this on the CPU: {describe_error(each)}")
    # An error further back may be one that the simulator handled on its way to a finding.
    if error is not None and _is_simulators_own_bug(error):
        return _at_users_line(error, f"the simulator itself failed; please report this: {describe_error(error)}")
    return None


def _at_users_line(error: BaseException, reason: str) -> str:
    return ": ".join(filter(None, [users_location(error), reason[:_LONGEST_REASON]]))


def _is_failed_comparison(error: BaseException) -> bool:
    """Tells a test's assertion from one in the code under test, such as a check of its arguments."""
    if isinstance(error, pytest.fail.Exception):
        return True
    frames = traceback.extract_tb(error.__traceback__)
    if not isinstance(error, AssertionError) or not frames:
        return False
    folder, file = Path("/", frames[-1].filename).parts[-2:]
    return "test" in file or folder in ("test", "tests", "testing", "unittest") or "assert" in frames[-1].name


def own_failure(error: BaseException, test_file: Path) -> Observation:
    """Describes an exception of the test's own. A failed comparison is placed in the test's file."""
    location = users_location(error)
    kind = "exception"
    if isinstance(error, Hang):
        return Observation(kind="hang", message=str(error), location=location)
    if _is_failed_comparison(error):
        kind = "wrong-value"
        for frame, line in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_filename == str(test_file):
                location = f"{test_file}:{line}"
    return Observation(kind=kind, message=describe_error(error), location=location, variety=type(error).__name__)
