"""The lists of sizes that a domain's clauses name, such as `3,16..256:16`."""

import re

# Stands for the end of a range that has no upper limit.
UNBOUNDED = 2**62
_RANGE = re.compile(r"(\d{1,18})|(\d{0,18})\.\.(\d{0,18})(?::(\d{1,18}))?")


def parse_ranges(text: str) -> list[range] | None:
    """Reads a list of sizes and ranges. Gives None if the text is something else."""
    ranges = []
    for item in filter(None, text.split(",")):
        match = _RANGE.fullmatch(item)
        if match is None:
            return None
        single, low, high, step = match.groups()
        if step and int(step) == 0:
            return None
        first = int(single or low or 0)
        last = int(single or high or UNBOUNDED)
        ranges.append(range(first, last + 1, int(step or 1)))
    return ranges


def compared_with(comparison: str, size: int) -> list[range]:
    """Gives the sizes that compare in this way with one size."""
    below = range(size)
    above = range(size + 1, UNBOUNDED + 1)
    ranges = {
        "<": [below],
        "<=": [range(size + 1)],
        ">": [above],
        ">=": [range(size, UNBOUNDED + 1)],
        "!=": [below, above],
    }
    return ranges[comparison]


def first_from(sizes: range, start: int, upwards: bool) -> int | None:
    """Gives the first member of a range that is met on the way up or down from `start`, which may be that member."""
    if upwards:
        index = max(-((sizes.start - start) // sizes.step), 0)
    else:
        index = min((start - sizes.start) // sizes.step, len(sizes) - 1)
    return sizes[index] if 0 <= index < len(sizes) else None
