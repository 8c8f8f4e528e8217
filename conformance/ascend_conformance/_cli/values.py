"""Reads the values of the command line that click has no type for."""

import re
from typing import NamedTuple

import click

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_LONGEST_DAYS = 30
_AMOUNT = r"(\d+(?:\.\d+)?)\s*(d|h|m|s)(?:ays?|ours?|rs?|in(?:utes?|s)?|ec(?:onds?|s)?)?\s*"


class Shard(NamedTuple):
    """One of several equal shares of a run's work."""

    number: int  # from 1
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


def duration(context: click.Context, parameter: click.Parameter, text: str) -> float:
    """Reads a time such as 90s or 1h30m, and gives it in seconds. A bare number means seconds."""
    spelt = text.strip().lower()
    if re.fullmatch(r"[\d.]+", spelt):
        spelt += "s"
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, spelt))
    if not re.fullmatch(f"(?:{_AMOUNT})+", spelt) or not 0 < seconds <= _LONGEST_DAYS * _UNITS["d"]:
        raise click.BadParameter(f"{text!r} is not a time of up to {_LONGEST_DAYS} days, such as 90s, 30m or 1h30m")
    return seconds


def shard(context: click.Context, parameter: click.Parameter, text: str | None) -> Shard | None:
    """Reads I/N."""
    if text is None:
        return None
    if match := re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})\s*", text):
        number, total = map(int, match.groups())
        if 1 <= number <= total:
            return Shard(number, total)
    raise click.BadParameter(f"{text!r} is not I/N with I from 1 to N, such as 2/4")
