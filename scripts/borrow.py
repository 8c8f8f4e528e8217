"""Installs this checkout into a tox environment that sees the packages of the interpreter which runs tox.

tox's own `sitepackages` does not see those of a virtual environment. torch, torch_npu, numpy and Triton are held at
their versions, and nothing is changed where they are. Arguments are further requirements.
"""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from install import pip

_HELD = ("torch", "torch-npu", "numpy", "triton", "triton-ascend")
_DESCRIBE = f"""
import importlib.metadata, json, sys
found = {{name: next(importlib.metadata.distributions(name=name), None) for name in {_HELD}}}
pins = [f"{{name}}=={{package.version}}" for name, package in found.items() if package]
print(json.dumps([sys.version_info[:2], [path for path in sys.path if path.endswith("-packages")], pins]))
"""


def main() -> None:
    version, folders, pins = json.loads(subprocess.check_output([os.environ["INVOKING_PYTHON"], "-c", _DESCRIBE]))
    if tuple(version) != sys.version_info[:2] or not any(pin.startswith("torch==") for pin in pins):
        sys.exit(f"error: run tox from the Python that has torch and torch_npu, not {os.environ['INVOKING_PYTHON']}")
    # Plain paths, so that their own .pth files, such as those of an editable copy of this project, stay out.
    Path(sysconfig.get_path("purelib"), "borrowed.pth").write_text("\n".join(folders), encoding="utf-8")
    (constraints := Path(sys.prefix, "held.txt")).write_text("\n".join(pins))
    pip("install", "--constraint", str(constraints), ".", *sys.argv[1:])


if __name__ == "__main__":
    main()
