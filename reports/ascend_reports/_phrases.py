"""The words in stored messages that merging and `diff` decide by.

Results of earlier releases have these words too, so they must not change. The suite and the simulator write the
messages, and `conformance/tests/test_stored_phrases.py` fails if a real one no longer matches.
"""

import re

# Starts the `reason` of a check whose cases were all declined. It is read only if `was_all_declined` is missing.
ALL_DECLINED = "every case was declined"
# Follows the name of a result, in `not_checked`, if no case returned it.
NOT_RETURNED = ": it is not returned"
# The key in `laws` for the calls that follow one with another option. A case that breaks this law has `earlier`.
OTHER_OPTIONS = "other_options"
# Starts an entry of `not_checked` that is about the plan of on-chip memory.
_ON_CHIP_MEMORY = "on-chip memory"
# Starts an entry of `not_checked` that says how many cases were left out.
_COUNT_OF_CASES = re.compile(r"\d")
# One of these starts a reason in `declined` if the reference, and not the implementation, could not take the case.
_BY_THE_REFERENCE = "by the reference: ", "the reference is not finite", "at this size, the reference loops"


def omitted_result(gap: str) -> str | None:
    """Gives the name of the result that was never returned, if this entry of `not_checked` is about one."""
    match = re.fullmatch(rf"(\w+){re.escape(NOT_RETURNED)}", gap)
    return match[1] if match else None


def is_about_on_chip_memory(gap: str) -> bool:
    return gap.startswith(_ON_CHIP_MEMORY)


def is_count_of_cases(gap: str) -> bool:
    return _COUNT_OF_CASES.match(gap) is not None


def is_declined_by_reference(reason: str) -> bool:
    return reason.startswith(_BY_THE_REFERENCE)
