"""Runs an operator project of CANN: its definition, inference and tiling, and then the kernel that they choose."""
