"""Writes a finding's standalone script. Users' text enters it only as Python literals."""

import importlib.resources
import os

from msgspec import Struct

from ascend_conformance._model.plan import Settings
from ascend_conformance._sandbox.protocol import Packed
from ascend_reports import Check, Finding


class Script(Struct, frozen=True):
    source: str
    tensors: bytes


def write_script(check: Check, finding: Finding, settings: Settings, on_host: bool, packed: Packed) -> Script:
    used_triton = check.launches or finding.kind in ("compile-error", "grid-limit")
    constants = {
        "FINDING": f"{finding.kind} in {check.operator} on {check.where}: {finding.message}",
        "IMPLEMENTATION": check.implementation,
        "FOLDER": os.getcwd(),
        "DEVICE": settings.target if settings.target != "sim" else "auto" if used_triton else "cpu",
        "SOC": settings.soc,
        "ON_HOST": on_host,
        "BOUND": "tight" if finding.severity == "warning" else "loose",
    }
    lines = [*(f"{name} = {value!a}" for name, value in constants.items()), f"CALLS = {packed.calls}"]
    template = importlib.resources.files(__package__).joinpath("script.py.txt").read_text(encoding="utf-8")
    return Script(template.replace("$CONSTANTS", "\n".join(lines)), packed.tensors)
