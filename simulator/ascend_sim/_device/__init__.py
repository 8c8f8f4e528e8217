"""The simulated `npu` device: host memory with poison and guard zones, and a fake torch_npu."""
