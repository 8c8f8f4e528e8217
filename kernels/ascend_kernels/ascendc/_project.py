"""Where the operator project is, and how its operators are called."""

import functools
from pathlib import Path

from ascend_kernels import _cann, aclnn

# The name of the built package, as in the project's CMakeLists.txt.
VENDOR = "ascend_conformance"
# A failed build leaves this file in place of the package.
FAILURE_NOTE = "build-failure.txt"


@functools.cache
def sources() -> Path:
    """Gives the project's folder. A wheel has it beside this file, and a checkout has it in csrc."""
    package = Path(__file__).parent
    installed = package / "operators"
    return installed if installed.is_dir() else package.parents[2] / "csrc" / "operators"


def why_missing() -> str:
    """Says why CANN has none of the project's operators."""
    for package in _cann.custom_packages():
        if package.name == VENDOR and (package / FAILURE_NOTE).is_file():
            return (package / FAILURE_NOTE).read_text(encoding="utf-8", errors="replace").strip()
    return "our Ascend C operators are not installed. `tox -e npu` builds them, or `python -m ascend_kernels.ascendc`"


class ProjectOperator:
    """One of the project's operators. Its C parameters are its inputs, its attributes and then its outputs."""

    def __init__(self, name: str, *, inputs: int, attributes: list[str], outputs: int) -> None:
        self._entry = f"aclnnConformance{name}"
        tensor = ["aclTensor*"]
        self._operator = aclnn.Operator(self._entry, tensor * inputs + attributes + tensor * outputs)

    def __call__(self, *arguments: object) -> None:
        _cann.offer_to_simulation(sources())
        if not _cann.libraries_for(self._entry).has(self._entry):
            raise _cann.Unavailable(why_missing())
        self._operator(*arguments)
