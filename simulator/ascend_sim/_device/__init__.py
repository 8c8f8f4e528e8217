"""The simulated `npu` device: a real backend of torch in host memory, with poison and guard zones."""

from ascend_sim._device.backend import host_view

__all__ = ["host_view"]
