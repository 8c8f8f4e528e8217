"""The geometry of the report's heat maps and plots. The templates draw them."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from ascend_reports._results import LEVELS, Comparison

_MAP_WIDTH, _MAP_HEIGHT, _LARGEST_CELL = 384, 192, 22
_MOST_CELLS = 256
_MOST_TICKS = 8


class Patch(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    level: int


class HeatMap(NamedTuple):
    width: float
    height: float
    patches: list[Patch]
    row_ticks: list[tuple[float, int]]
    column_ticks: list[tuple[float, int]]


def _ticks(cells: int, step: int, size: float, room: int) -> list[tuple[float, int]]:
    """At multiples of a power of two, where tiles end."""
    every = next(2**power for power in itertools.count() if cells <= _MOST_TICKS << power and size * 2**power >= room)
    return [(round(cell * size, 1), cell * step) for cell in range(0, cells, every)]


def _runs(rows: list[str], width: float, height: float) -> Iterator[Patch]:
    top = 0
    for row, alike in itertools.groupby(rows):
        left, count = 0, len(list(alike))
        for digit, run in itertools.groupby(row):
            length, level = len(list(run)), "0123456789"[: len(LEVELS)].find(digit)
            if level > 0:
                x, y, across, down = (round(n, 1) for n in (left * width, top * height, length * width, count * height))
                yield Patch(x, y, across, down, level)
            left += length
        top += count


def heat_map(comparison: Comparison) -> HeatMap:
    rows = [row[:_MOST_CELLS] for row in comparison.cells[:_MOST_CELLS]] or [""]
    columns = max(len(rows[0]), 1)
    width, height = min(_MAP_WIDTH / columns, _LARGEST_CELL), min(_MAP_HEIGHT / len(rows), _LARGEST_CELL)
    return HeatMap(
        round(columns * width, 1),
        round(len(rows) * height, 1),
        list(_runs(rows, width, height)),
        _ticks(len(rows), comparison.steps[0], height, 14),
        _ticks(columns, comparison.steps[1], width, 8 * len(str(columns * comparison.steps[1])) + 4),
    )


def bar_heights(counts: list[int], tallest: int) -> list[float]:
    """On a log scale, since the few cases near the bound are the ones that matter."""
    logs = [math.log1p(max(count, 0)) for count in counts]
    return [round(tallest * value / (max(logs) or 1), 1) for value in logs]
