"""`pytest --npu-sim`: runs a project's own NPU tests in one simulation."""
