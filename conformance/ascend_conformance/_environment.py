"""What is installed on this machine, found without importing any of it."""

import contextlib
import importlib.metadata
import os
import platform
from pathlib import Path

CARDS_VARIABLE = "ASCEND_RT_VISIBLE_DEVICES"
AUTOLOAD_VARIABLE = "TORCH_DEVICE_BACKEND_AUTOLOAD"


def keep_torch_npu_out() -> None:
    """torch imports an installed torch_npu by itself, and then fails where there is no CANN."""
    os.environ[AUTOLOAD_VARIABLE] = "0"


def visible_cards() -> list[str]:
    return list(dict.fromkeys(os.environ.get(CARDS_VARIABLE, "").replace(",", " ").split()))


def sign_of_cann() -> str | None:
    for name in ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "ASCEND_OPP_PATH"):
        if os.environ.get(name):
            return f"{name} is set"
    libraries = [
        os.path.join(folder, "libascendcl.so") for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder
    ]
    found = next(filter(os.path.exists, ["/usr/local/Ascend", "/dev/davinci_manager", *libraries]), None)
    return found and f"{found} exists"


def nearest_project_file(start: Path) -> Path | None:
    """Finds the nearest pyproject.toml from a folder upwards."""
    folders = start.absolute(), *start.absolute().parents
    return next(filter(os.path.isfile, (folder / "pyproject.toml" for folder in folders)), None)


def installed_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in (
        "ascend-conformance",
        "torch",
        "numpy",
        "hypothesis",
        "triton-ascend",
        "triton",
        "ascendnpu-ir",
        "torch-npu",
    ):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions
