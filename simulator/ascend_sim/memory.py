"""Guarded allocation and poison, which the suite uses on every target."""

from ascend_sim._host.allocator import POISON

__all__ = ["POISON"]
