"""The geometry of the report's heat maps and plots. The templates draw them."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from ascend_reports._results import LEVELS, Comparison

_MAP_WIDTH = 384
_MAP_HEIGHT = 192
_LARGEST_CELL = 22
_LABEL_HEIGHT = 14
_DIGIT_WIDTH = 8
_LABEL_GAP = 4
_LEVEL_OF_DIGIT = {str(level): level for level in range(len(LEVELS))}
_MOST_CELLS = 256
_MOST_TICKS = 8


class Patch(NamedTuple):
    """A rectangle of cells that have one level of error."""

    x: float
    y: float
    width: float
    height: float
    level: int


class HeatMap(NamedTuple):
    """A map of a result's errors, in pixels. A tick is a position and the index to write there."""

    width: float
    height: float
    patches: list[Patch]
    row_ticks: list[tuple[float, int]]
    column_ticks: list[tuple[float, int]]


def _ticks(cells: int, step: int, cell_size: float, label_size: int) -> list[tuple[float, int]]:
    """Places ticks at the multiples of a power of two, since tiles end there."""
    every = 1
    while cells > _MOST_TICKS * every or cell_size * every < label_size:
        every *= 2
    return [(round(cell * cell_size, 1), cell * step) for cell in range(0, cells, every)]


def _patches(rows: list[str], cell_width: float, cell_height: float) -> Iterator[Patch]:
    """Joins equal cells of a row, and equal rows, into rectangles. Exact cells are not drawn."""
    top = 0
    for row, equal_rows in itertools.groupby(rows):
        row_count = len(list(equal_rows))
        left = 0
        for digit, equal_cells in itertools.groupby(row):
            cell_count = len(list(equal_cells))
            if level := _LEVEL_OF_DIGIT.get(digit):
                yield Patch(
                    x=round(left * cell_width, 1),
                    y=round(top * cell_height, 1),
                    width=round(cell_count * cell_width, 1),
                    height=round(row_count * cell_height, 1),
                    level=level,
                )
            left += cell_count
        top += row_count


def heat_map(comparison: Comparison) -> HeatMap:
    """Lays out the map of one comparison."""
    rows = [row[:_MOST_CELLS] for row in comparison.cells[:_MOST_CELLS]] or [""]
    columns = max(len(rows[0]), 1)
    cell_width = min(_MAP_WIDTH / columns, _LARGEST_CELL)
    cell_height = min(_MAP_HEIGHT / len(rows), _LARGEST_CELL)
    row_step, column_step = comparison.steps
    label_width = _DIGIT_WIDTH * len(str(columns * column_step)) + _LABEL_GAP
    return HeatMap(
        width=round(columns * cell_width, 1),
        height=round(len(rows) * cell_height, 1),
        patches=list(_patches(rows, cell_width, cell_height)),
        row_ticks=_ticks(len(rows), row_step, cell_height, _LABEL_HEIGHT),
        column_ticks=_ticks(columns, column_step, cell_width, label_width),
    )


def axis_name(comparison: Comparison, axis: int) -> str:
    """Names an axis of a result by its meaning, or by its number if that is not known."""
    return dict(enumerate(comparison.axis_names)).get(axis) or f"axis {axis}"


def bar_heights(counts: list[int], tallest: int) -> list[float]:
    """Scales counts to heights. The scale is logarithmic, since the few cases near the bound matter most."""
    logs = [math.log1p(max(count, 0)) for count in counts]
    return [round(tallest * value / (max(logs) or 1), 1) for value in logs]
