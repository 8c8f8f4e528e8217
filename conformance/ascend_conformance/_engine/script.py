"""Writes a finding's standalone script from `script_template.py`. Users' text enters it only as Python literals."""

import importlib.resources
import os

from msgspec import Struct

from ascend_conformance._model.plan import Settings
from ascend_conformance._running.results import Packed
from ascend_reports import Check, Finding
from ascend_reports.internal import kind_named

# The template has stand-in constants between these two lines.
_BEGIN = "# BEGIN CONSTANTS\n"
_END = "# END CONSTANTS\n"


class Script(Struct, frozen=True):
    """A Python file that shows a finding without the suite, and the tensors that it loads."""

    kind: str  # of its finding
    case: dict[str, object] | None  # of its finding
    source: str
    tensors: bytes

    def shows(self, finding: Finding) -> bool:
        return self.kind == finding.kind and self.case == finding.case


def write_script(check: Check, finding: Finding, settings: Settings, on_host: bool, packed: Packed) -> Script:
    """Fills in the template. With `on_host`, the operator's tensors stay on the CPU."""
    constants = {
        "FINDING": f"{finding.kind} in {check.operator} on {check.where}: {finding.message}",
        "IMPLEMENTATION": check.implementation,
        "FOLDER": os.getcwd(),
        "DEVICE": _default_device(check, finding, settings),
        "SOC": settings.soc,
        "ON_HOST": on_host,
        "BOUND": "tight" if finding.severity == "warning" else "loose",
    }
    lines = [f"{name} = {value!a}\n" for name, value in constants.items()]
    lines.append(f"CALLS = {packed.calls}\n")
    template = importlib.resources.files(__package__).joinpath("script_template.py").read_text(encoding="utf-8")
    head, rest = template.split(_BEGIN)
    _, tail = rest.split(_END)
    return Script(finding.kind, finding.case, head + "".join(lines) + tail, packed.tensors)


def _default_device(check: Check, finding: Finding, settings: Settings) -> str:
    if settings.target != "sim":
        return settings.target
    uses_triton = check.launches or kind_named(finding.kind).prevents_launch
    return "auto" if uses_triton else "cpu"
