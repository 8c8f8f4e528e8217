"""Manifold-constrained hyper-connections (mHC), which mix several residual streams."""
