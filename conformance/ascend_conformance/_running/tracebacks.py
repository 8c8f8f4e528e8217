"""Finds the user's line in an exception or in the stack dump of a crashed process."""

import dis
import inspect
import re
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import TracebackType

from ascend_conformance._model.observation import Observation

_LIBRARY = re.compile(r"/(ascend_conformance|ascend_sim)/|-packages/(torch|torch_npu|triton|numpy)/|^<")
_DUMPED_FRAME = re.compile(r'File "(.*)", line (\d+) in ')
# Of a long message, this many characters are kept. CANN and compilers often name the cause last.
_MESSAGE_START = 600
_MESSAGE_END = 600
# torch_npu puts this general advice before the cause of every error in its task queue.
_QUEUE_ADVICE = re.compile(
    r"The Inner error is reported as above\. The process exits for this inner error, and "
    r"|Since the operator is called asynchronously, .*? in time after debugging\. ?"
)
_NO_MEMORY = re.compile(r"can't allocate memory|Cannot allocate memory|std::bad_alloc|out of memory")


def is_users(file: str) -> bool:
    is_standard = Path(file).is_relative_to(sysconfig.get_path("stdlib")) and "-packages/" not in file
    return not is_standard and not _LIBRARY.search(file)


def _first_of_users(innermost_first: Iterable[tuple[str, object]]) -> str | None:
    return next((f"{file}:{line}" for file, line in innermost_first if is_users(file)), None)


def users_location(error: BaseException) -> str | None:
    """Gives the innermost line of the user's in an exception's traceback."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return _first_of_users((frame.filename, frame.lineno) for frame in frames)


def users_caller() -> str | None:
    """Gives the innermost line of the user's that is running now."""
    frames = traceback.walk_stack(inspect.currentframe())
    return _first_of_users((frame.f_code.co_filename, line) for frame, line in frames)


def users_frames(error: BaseException) -> list[TracebackType]:
    """Gives the entries of a traceback that are in the user's files, outermost first."""
    frames = []
    entry = error.__traceback__
    while entry is not None:
        if is_users(entry.tb_frame.f_code.co_filename):
            frames.append(entry)
        entry = entry.tb_next
    return frames


def location_in_dump(log: str) -> str | None:
    """Gives the innermost line of the user's in faulthandler's dump, which escapes characters beyond ASCII."""
    stack = log.rpartition("Current thread")[2]
    frames = ((file.encode().decode("unicode_escape", "replace"), line) for file, line in _DUMPED_FRAME.findall(stack))
    return _first_of_users(frames)


def message_of(error: BaseException) -> str:
    """Gives an exception's message on one line, shortened in the middle if it is long."""
    text = " ".join(str(error).split()).encode(errors="backslashreplace").decode()
    text = _QUEUE_ADVICE.sub("", text)
    if len(text) <= _MESSAGE_START + _MESSAGE_END:
        return text
    return f"{text[:_MESSAGE_START]} … {text[-_MESSAGE_END:]}"


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {message_of(error)}".removesuffix(": ")


def is_at_a_raise(entry: TracebackType) -> bool:
    """Says whether an entry of a traceback stands at a `raise` or an `assert`."""
    return dis.opname[entry.tb_frame.f_code.co_code[entry.tb_lasti]] == "RAISE_VARARGS"


def _was_raised_by_user(error: BaseException) -> bool:
    """True if the exception comes straight from a `raise` or an `assert` in the user's code."""
    last = error.__traceback__
    if last is None:
        return False
    while last.tb_next is not None:
        last = last.tb_next
    return is_users(last.tb_frame.f_code.co_filename) and is_at_a_raise(last)


def observation_of(error: BaseException) -> Observation:
    """Describes an exception that a valid input led to."""
    is_refusal = _was_raised_by_user(error)
    verb = "was refused with" if is_refusal else "raised"
    message = f"a valid input {verb} {describe_error(error)}"
    return Observation(
        kind="exception",
        message=message,
        location=users_location(error),
        variety=type(error).__name__,
        is_refusal=is_refusal,
    )


def is_lack_of_memory(error: BaseException) -> bool:
    if isinstance(error, (RuntimeError, OSError)):
        return _NO_MEMORY.search(str(error)) is not None
    return isinstance(error, MemoryError)
