"""Operators on the cells of attention masks. In a mask, True hides."""

from torch import Tensor


def _require_splits(mask: Tensor, splits: int) -> None:
    if mask.ndim != 2 or splits < 1 or mask.shape[0] % splits or mask.shape[1] % splits:
        raise ValueError(f"splits ({splits}) must be positive and divide both sides of mask ({list(mask.shape)})")


def coarsen_mask(mask: Tensor, splits: int) -> Tensor:
    """Cuts a mask into `splits` x `splits` blocks. A cell of the result is True where its whole block is True."""
    _require_splits(mask, splits)
    return mask.reshape(splits, mask.shape[0] // splits, splits, mask.shape[1] // splits).all(3).all(1)


def select_mask(mask: Tensor, rows: Tensor, cols: Tensor) -> Tensor:
    """The given rows and columns of a mask, in the given order. Indices are in range, and may repeat."""
    if mask.ndim != 2:
        raise ValueError(f"mask must have 2 axes, not shape {list(mask.shape)}")
    for name, indices, side in zip(("rows", "cols"), (rows, cols), mask.shape):
        if indices.ndim != 1 or ((indices < 0) | (indices >= side)).any():
            raise ValueError(f"{name} must be a list of indices that are at least 0 and below {side}")
    return mask[rows[:, None], cols]


def mask_block(mask: Tensor, row: int, col: int, splits: int) -> Tensor:
    """A copy of one of the mask's `splits` x `splits` blocks."""
    _require_splits(mask, splits)
    if not (0 <= row < splits and 0 <= col < splits):
        raise ValueError(f"row ({row}) and col ({col}) must be at least 0 and below splits ({splits})")
    height = mask.shape[0] // splits
    width = mask.shape[1] // splits
    return mask.narrow(0, row * height, height).narrow(1, col * width, width).clone()
