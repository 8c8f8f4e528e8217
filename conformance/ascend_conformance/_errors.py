"""The error that users can put right, and help with their spelling."""

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """Bad usage or set-up. The message is all that the user sees."""


class NotRunnable(Exception):
    """This installation cannot run the implementation, which is no mistake of the user's."""


class BrokenDevice(Exception):
    """The card is there, but fails at the simplest work."""


def unknown(what: str, name: str, known: Iterable[str]) -> UsageError:
    known = list(known)
    nearest = difflib.get_close_matches(name, known, n=1)
    advice = f"did you mean {nearest[0]}? " if nearest else ""
    return UsageError(f"unknown {what} {name!r}; {advice}{'Choose' if advice else 'choose'} from: {', '.join(known)}")
