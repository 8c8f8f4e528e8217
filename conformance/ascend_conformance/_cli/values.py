"""Types of the command line's values."""

import re

import click

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_LONGEST_DAYS = 30
_AMOUNT = r"(\d+(?:\.\d+)?)\s*(d|h|m|s)(?:ays?|ours?|rs?|in(?:utes?|s)?|ec(?:onds?|s)?)?\s*"


def duration(context: click.Context, parameter: click.Parameter, text: str) -> float:
    spelt = text.strip().lower() + "s" * bool(re.fullmatch(r"\s*[\d.]+\s*", text))
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, spelt))
    if not re.fullmatch(f"(?:{_AMOUNT})+", spelt) or not 0 < seconds <= _LONGEST_DAYS * _UNITS["d"]:
        raise click.BadParameter(f"{text!r} is not a time of up to {_LONGEST_DAYS} days, such as 90s, 30m or 1h30m")
    return seconds


def shard(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    match = re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})\s*", text or "")
    if text is not None and not (match and 1 <= int(match[1]) <= int(match[2])):
        raise click.BadParameter(f"{text!r} is not I/N with I from 1 to N, such as 2/4")
    return (int(match[1]), int(match[2])) if match else None
