"""The suite's own exceptions, and help with users' spelling."""

import difflib
from collections.abc import Iterable
from typing import Literal


class UsageError(Exception):
    """Bad usage or set-up. The message is all that the user sees."""


class NotRunnable(Exception):
    """This installation cannot run the implementation, which is no mistake of the user's."""


class NotSimulated(NotRunnable):
    """The simulator lacks something that the implementation needs in order to be imported."""


class BrokenDevice(Exception):
    """The card is there, but fails at the simplest work."""


class CannotJudge(Exception):
    """The reference has no answer for a case."""

    def __init__(self, status: Literal["declined", "inconclusive"], reason: str) -> None:
        super().__init__(reason)
        self.status = status


def unknown(what: str, name: str, known: Iterable[str], always_advise: bool = False) -> UsageError:
    known = list(known)
    nearest = difflib.get_close_matches(name, known, n=1) or [each for each in known if each.startswith(name)]
    nearest = nearest or (difflib.get_close_matches(name.lower(), known, 1, 0) if always_advise else [])
    advice = f"did you mean {nearest[0]}? " if nearest else ""
    return UsageError(f"unknown {what} {name!r}; {advice}{'Choose' if advice else 'choose'} from: {', '.join(known)}")
