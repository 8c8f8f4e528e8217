"""The kinds of finding, and what is true of each. To add a kind, add a row to `KINDS`."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True, kw_only=True)
class Kind:
    """The properties of one kind of finding. The defaults fit an error that the simulator finds in a kernel."""

    # The severity of a finding, unless the code that reports it gives the other one.
    severity: Severity = "error"
    # It can be seen only if a kernel is launched. Other kinds show in a call's results, or in how the call ends.
    needs_launch: bool = True
    # It is about a launch that was refused, so it can come from a check that counted no launch.
    prevents_launch: bool = False
    # Its `argument` is the name of a result, not of an input.
    is_about_result: bool = False
    # It cannot be seen where the error bound is too wide.
    needs_tight_bound: bool = False
    # Its location is the line at fault, and not just the line where the process happened to be.
    has_faulty_line: bool = True
    # The process that runs the implementation must be replaced after it.
    kills_process: bool = False
    # It says little about its cause, so another kind is preferred as the title of a bug.
    is_vague: bool = False
    # One wrong address can show as any of the kinds that have this.
    may_come_from_bad_address: bool = False
    # It is also what a kernel that ignores a tensor's strides shows.
    may_come_from_strides: bool = False
    # How many smaller cases to try. It is a count and not a time, so that one seed gives one result.
    shrink_attempts: int = 200
    # How many of its other cases to run again, to look for a second bug with the same signature.
    second_looks: int = 16


_KERNEL_ERROR = Kind()
_KERNEL_WARNING = Kind(severity="warning")
_BAD_ADDRESS = Kind(may_come_from_bad_address=True)
_WRONG_FORM = Kind(needs_launch=False, is_about_result=True)

KINDS: dict[str, Kind] = {
    "wrong-value": Kind(
        needs_launch=False,
        is_about_result=True,
        needs_tight_bound=True,
        may_come_from_bad_address=True,
        may_come_from_strides=True,
    ),
    "wrong-shape": _WRONG_FORM,
    "wrong-dtype": _WRONG_FORM,
    "wrong-type": _WRONG_FORM,
    "unwritten-result": Kind(
        needs_launch=False, is_about_result=True, may_come_from_bad_address=True, may_come_from_strides=True
    ),
    "input-modified": Kind(needs_launch=False),
    "out-of-bounds": _BAD_ADDRESS,
    "exception": Kind(needs_launch=False),
    "crash": Kind(
        needs_launch=False,
        has_faulty_line=False,
        kills_process=True,
        is_vague=True,
        may_come_from_bad_address=True,
        shrink_attempts=30,
        second_looks=0,
    ),
    "hang": Kind(needs_launch=False, has_faulty_line=False, kills_process=True, shrink_attempts=8),
    "broken-law": Kind(needs_launch=False, is_about_result=True, is_vague=True),
    "unstable-bits": Kind(severity="warning", needs_launch=False, is_about_result=True),
    "reduced-precision": Kind(severity="warning", needs_launch=False, is_about_result=True, needs_tight_bound=True),
    "missing-refusal": Kind(severity="warning", needs_launch=False, shrink_attempts=0),
    "undefined-value": _BAD_ADDRESS,
    "race": _KERNEL_ERROR,
    "offset-overflow": _BAD_ADDRESS,
    "grid-limit": Kind(prevents_launch=True),
    "endless-loop": _KERNEL_ERROR,
    "assertion": _KERNEL_ERROR,
    "compile-error": Kind(prevents_launch=True),
    "bad-tiling": Kind(prevents_launch=True),
    "on-chip-overflow": _KERNEL_ERROR,
    "pipe-race": _KERNEL_ERROR,
    "deadlock": _KERNEL_ERROR,
    "unpaired-flag": _KERNEL_ERROR,
    "misaligned-access": _KERNEL_ERROR,
    "bad-parameter": _KERNEL_ERROR,
    "queue-misuse": _KERNEL_ERROR,
    "shared-cache-line": _KERNEL_ERROR,
    "masked-lane-out-of-bounds": _KERNEL_WARNING,
    "masked-store-overlap": _KERNEL_WARNING,
    "inexact-division": _KERNEL_WARNING,
    "empty-grid": _KERNEL_WARNING,
    "autotune-mismatch": _KERNEL_WARNING,
    "wrong-device": Kind(severity="warning", needs_launch=False),
    "host-wait": Kind(needs_launch=False),
    "swallowed-error": _KERNEL_ERROR,
    "autotune-side-effect": _KERNEL_ERROR,
    "compiler-rejection": _KERNEL_WARNING,
    "on-chip-retry": _KERNEL_WARNING,
    "changed-global": _KERNEL_WARNING,
    "removed-name": _KERNEL_WARNING,
    "version-difference": _KERNEL_WARNING,
}


def kind_named(name: str) -> Kind:
    """Looks a kind up. Results of a later release may have unknown kinds, which get the defaults."""
    return KINDS.get(name, _KERNEL_ERROR)
