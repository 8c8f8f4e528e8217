"""Builds and runs the host code that launches kernels, with stand-ins for ACL and torch_npu."""
