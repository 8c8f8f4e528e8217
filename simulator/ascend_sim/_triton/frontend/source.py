"""Where a kernel is in its source file."""

import functools
import inspect
import re
from typing import Any

from ascend_sim._session.findings import Location


@functools.lru_cache(maxsize=1024)
def definition(function: Any) -> Location:
    """Returns the line of the `def`, which comes after any decorators."""
    lines, first = inspect.getsourcelines(function)
    offset = next(number for number, line in enumerate(lines) if re.match(r"\s*def ", line))
    return Location(function.__code__.co_filename, first + offset)
