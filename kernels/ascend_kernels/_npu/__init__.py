"""Adapters from the suite's signatures to the operators of torch_npu and CANN."""
