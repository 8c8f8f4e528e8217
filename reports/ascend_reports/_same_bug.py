"""The one definition of "the same bug".

A bug has a signature and a trigger. The signature says what went wrong and where. The trigger lists what is unusual
in the smallest case that shows it, such as `dtype=float16`. A check sorts its observations by signature, and shrinks
them to find their triggers. Merging, fuzzing and `diff` then compare findings with `is_same_bug`.
"""

from pathlib import PurePath
from typing import NamedTuple

from ascend_reports._results import Finding
from ascend_reports._stored_text import Place


class Signature(NamedTuple):
    """What went wrong, and where."""

    kind: str
    location: str | None
    variety: str | None  # None in results that are too old to have it


def is_same_bug(first: Finding, second: Finding, *, across_edits: bool = False) -> bool:
    """Says whether two findings are the same bug.

    They must have the same kind and location, and the same variety if both record one. If they have a location,
    that is enough: their arguments and triggers are ignored.

    Without a location, they must also have the same argument, and triggers that agree. Two triggers agree if one is
    a subset of the other, but an empty one agrees only with an empty one. A finding that was not shrunk has no
    trigger, and agrees with any. So this is not transitive: two different bugs can each match a third finding.

    With `across_edits`, the file may have been changed or moved between the two, so a location is compared by the
    file's name and the line's text. If the text was not stored, the whole location is compared.
    """
    one = _signature(first, across_edits)
    other = _signature(second, across_edits)
    if one.kind != other.kind or one.location != other.location:
        return False
    if one.variety is not None and other.variety is not None and one.variety != other.variety:
        return False
    if first.location is not None:
        # One line has one bug of a kind, whatever input reaches it.
        return True
    return first.argument == second.argument and _is_same_trigger(first.trigger, second.trigger)


def _signature(finding: Finding, across_edits: bool) -> Signature:
    location = finding.location
    if across_edits and location is not None:
        file_name = PurePath(Place.parse(location).file).name
        location = f"{file_name}: {finding.source_line or location}"
    return Signature(finding.kind, location, finding.variety)


def _is_same_trigger(first: list[str] | None, second: list[str] | None) -> bool:
    """If one trigger is a part of the other, the rest is there only because shrinking stopped early."""
    if first is None or second is None:
        return True
    fewer, more = sorted((set(first), set(second)), key=len)
    if not fewer:
        # A bug that needs nothing unusual is not the same as one that does.
        return not more
    return fewer <= more
