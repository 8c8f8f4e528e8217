"""Derives error bounds from a torch reference by running it on several machines that round differently.

Beside each tensor, the tracer keeps a stack of fp64 copies. The first row is the exact value. Each further row is a
sample: the value on a machine whose rounding grid is shifted. How far the samples spread is how far rounding can move
the result. Unlike an interval, that spread stays narrow along a recurrence. docs/tolerances.md has the method.
"""
