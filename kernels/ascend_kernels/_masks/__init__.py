"""The Python side of the C++ mask operators."""
