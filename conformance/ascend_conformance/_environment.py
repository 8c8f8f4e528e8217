"""What must be settled before torch is imported."""

import os


def keep_torch_npu_out() -> None:
    """torch imports an installed torch_npu by itself, and then fails where there is no CANN."""
    os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
