"""The torch_npu adapters, with the references answering for the vendor. This tests both sides' conversions."""

from ascend_conformance._torch_npu_cpu.install import answer_from_references
from ascend_kernels.npu import *  # noqa: F403

answer_from_references()
