"""A conformance suite for Ascend NPU attention kernels. Its interface is the `ascend-conformance` command."""
