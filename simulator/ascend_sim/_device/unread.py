"""Slots that kernels write to and nobody reads."""

import torch

from ascend_sim._device import allocator, backend


def mark_unread(view: torch.Tensor) -> None:
    """Declares that nobody reads `view`, such as `cache[0]` where padding rows all write to slot 0.

    The simulator then accepts racing writes to these elements. What such writes leave is undefined: it shows as NaN or
    as a huge integer, and a kernel that later uses it gets a `race` finding.

    The declaration lasts as long as the tensor's memory. A copy of the tensor needs one of its own.
    On a real device, and outside a simulation, it has no effect.
    """
    if not isinstance(view, torch.Tensor):
        raise TypeError(f"mark_unread takes a view of a tensor, such as cache[0], and not {type(view).__name__}")
    if (view.is_cpu or backend.is_on_device(view)) and torch._C._has_storage(view):
        allocator.state_of(view.untyped_storage()).unread_slots.add(allocator.Layout.of(view))
