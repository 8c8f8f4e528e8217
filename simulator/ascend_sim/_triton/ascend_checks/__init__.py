"""Checks that ask the real lowering and compiler for Ascend about a kernel."""
