"""Importing this package fills the table of operations."""

from ascend_sim._triton.executor.operations import (  # noqa: F401
    casts,
    control,
    debugging,
    floats,
    indexed_memory,
    integers,
    later_names,
    matmul,
    memory,
    reductions,
    shapes,
    slices,
)
