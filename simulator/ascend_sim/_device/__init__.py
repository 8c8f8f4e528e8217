"""The simulated `npu` device: a real backend of torch in host memory, with poison and guard zones."""
