"""The orders in which attention's four axes are stored. H is heads times head size, with the head outermost."""

from torch import Tensor

_RANKS = {"BNSD": 4, "BSND": 4, "BSH": 3, "SBH": 3}


def to_bnsd(name: str, tensor: Tensor, layout: str, heads: int) -> Tensor:
    """Views a tensor as BNSD. `heads` is used for BSH and SBH only, and `name` for errors."""
    if layout not in _RANKS:
        raise ValueError(f"layout must be one of {', '.join(_RANKS)}, not {layout!r}")
    if tensor.ndim != _RANKS[layout]:
        raise ValueError(f"{name} must have {_RANKS[layout]} axes in layout {layout}, not shape {list(tensor.shape)}")
    if tensor.ndim == 3:
        if heads < 1 or tensor.shape[2] % heads:
            raise ValueError(f"the last axis of {name} ({tensor.shape[2]}) does not hold {heads} heads")
        tensor = tensor.unflatten(2, (heads, tensor.shape[2] // heads))
    if layout == "BNSD":
        return tensor
    return tensor.permute(1, 2, 0, 3) if layout == "SBH" else tensor.transpose(1, 2)


def from_bnsd(tensor: Tensor, layout: str) -> Tensor:
    """Brings a BNSD tensor into a layout. The result may not be contiguous."""
    if layout == "BNSD":
        return tensor
    tensor = tensor.permute(2, 0, 1, 3) if layout == "SBH" else tensor.transpose(1, 2)
    return tensor if layout == "BSND" else tensor.flatten(2)


def qkv_to_bnsd(q: Tensor, k: Tensor, v: Tensor, layout: str, heads: int | None) -> tuple[Tensor, Tensor, Tensor]:
    """Views q, k and v as BNSD. `heads` counts those of q, from whose size the KV heads follow."""
    if heads is None and _RANKS.get(layout) == 3:
        raise ValueError(f"layout {layout} needs heads")
    q = to_bnsd("q", q, layout, heads or 0)
    kv_heads = k.shape[-1] // max(q.shape[3], 1) if k.ndim else 0
    return q, to_bnsd("k", k, layout, kv_heads), to_bnsd("v", v, layout, kv_heads)
