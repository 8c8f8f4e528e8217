"""Which Triton is installed. triton-ascend and upstream Triton both install as `triton` and overwrite each other."""

import functools
import importlib.metadata
import importlib.util
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from ascend_sim._session.findings import SetupError

_UPSTREAM_NAMES = ("triton", "pytorch-triton")


@dataclass(frozen=True)
class Installation:
    """An installed Triton."""

    folder: Path
    is_ascend: bool
    version: str

    def owns(self, file: str) -> bool:
        return file.startswith(f"{self.folder}/")

    def __str__(self) -> str:
        return f"{'triton-ascend' if self.is_ascend else 'triton'} {self.version}"


def _install_command() -> str:
    if sys.version_info < (3, 12):
        return "pip install --force-reinstall --no-deps triton-ascend pybind11"
    return "pip install --force-reinstall --no-deps triton"


def inspect_folder(folder: Path) -> Installation:
    """Identifies the Triton in a folder. Raises `SetupError` if two are mixed there, or if it is broken.

    `folder` is the `triton` package. Only distributions beside it count: one in another environment is shadowed.
    """
    distributions = {
        (found.metadata["Name"] or "").lower().replace("_", "-"): found
        for name in ("triton-ascend", *_UPSTREAM_NAMES)
        for found in importlib.metadata.distributions(name=name, path=[str(folder.parent)])
    }
    ascend = distributions.get("triton-ascend")
    upstream = next((distributions[name] for name in _UPSTREAM_NAMES if name in distributions), None)
    # Later builds of triton-ascend are meant to be laid over the upstream release that they require.
    builds_on_upstream = ascend is not None and any(
        requirement.replace(" ", "").startswith("triton==") for requirement in ascend.requires or ()
    )
    repair = f"Repair it with:\n  pip uninstall -y triton triton-ascend\n  {_install_command()}"
    if ascend and upstream and not builds_on_upstream:
        raise SetupError(
            f"two Tritons are mixed in {folder}: triton-ascend {ascend.version} and upstream {upstream.version}, "
            f"which PyPI's CUDA build of torch brings in. {repair}"
        )
    if not (folder / "__init__.py").exists():
        raise SetupError(f"{folder} is what remains of a Triton that was uninstalled over another. {repair}")
    found = ascend or upstream
    return Installation(
        folder, (folder / "backends/ascend/compiler.py").exists(), found.version if found else "unknown"
    )


@functools.cache
def find_installation() -> Installation | None:
    """Returns the Triton that `import triton` would load, without importing it, or None if there is none."""
    spec = importlib.util.find_spec("triton")
    if spec is None or not spec.submodule_search_locations:
        return None
    folder = Path(os.path.abspath(next(iter(spec.submodule_search_locations))))
    # A stray folder named triton, such as a project's own, is importable but is no Triton.
    return inspect_folder(folder) if (folder / "language").is_dir() else None


def missing_triton() -> SetupError:
    """Returns the error that says how to install Triton."""
    return SetupError(
        f"no Triton is installed, so kernels cannot be lowered. Install one with:\n  {_install_command()}"
    )
