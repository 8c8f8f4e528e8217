"""TTIR, the intermediate form of Triton, as Python objects."""
