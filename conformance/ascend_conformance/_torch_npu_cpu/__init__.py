"""torch_npu's operators, answered from the references, for tests that call them for their expected values."""
