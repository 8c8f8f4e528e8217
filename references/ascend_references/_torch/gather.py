"""Rows of a table."""

from torch import Tensor


def gather(table: Tensor, indices: Tensor, default: float) -> Tensor:
    """The rows of `table` that `indices` name. Every negative index gives a row of `default`."""
    if table.ndim != 2 or indices.ndim != 1:
        raise ValueError(f"table must have 2 axes and indices 1, not {table.ndim} and {indices.ndim}")
    out = table.new_full((len(indices), table.shape[1]), default)
    present = indices >= 0
    out[present] = table[indices[present].long()]
    return out
