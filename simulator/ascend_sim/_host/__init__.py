"""What host code finds around the device: torch_npu, CANN, native libraries and child processes."""
