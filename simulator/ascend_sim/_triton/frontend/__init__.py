"""Hooks into Triton itself: its launches, its autotuner and its lowering to TTIR."""
