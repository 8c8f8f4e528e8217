from torch import Tensor


def coarsen_mask(mask: Tensor, splits: int) -> Tensor:
    """Cuts a mask into `splits` x `splits` blocks. A cell of the result is True where its whole block is True."""
    if mask.ndim != 2 or splits < 1 or mask.shape[0] % splits or mask.shape[1] % splits:
        raise ValueError(f"splits ({splits}) must be positive and divide both sides of mask ({list(mask.shape)})")
    return mask.reshape(splits, mask.shape[0] // splits, splits, mask.shape[1] // splits).all(3).all(1)
