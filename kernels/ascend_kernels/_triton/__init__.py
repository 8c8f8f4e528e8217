"""The Triton kernels, each with the host code that checks its arguments and launches it."""
