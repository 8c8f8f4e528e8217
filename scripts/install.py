"""Installs this checkout into the running interpreter's environment, beside exactly one Triton.

An extra cannot do that alone: the CUDA build of torch requires upstream Triton, which shares its files with
triton-ascend. Arguments name further extras.
"""

import compileall
import hashlib
import importlib.metadata
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TESTED_TORCH = "torch==2.13.0"


def pip(*arguments: str) -> None:
    command = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments]
    if subprocess.run(command, cwd=ROOT, stdout=sys.stderr).returncode:
        sys.exit(f"error: set-up failed at: pip {' '.join(arguments)}")


def is_installed(name: str) -> bool:
    return any(importlib.metadata.distributions(name=name))


def fingerprint() -> str:
    """Python files are used in place, so only these call for a new installation."""
    sources = sorted(path for path in (ROOT / "csrc").rglob("*.*") if "tests" not in path.relative_to(ROOT).parts)
    files = [Path(__file__), ROOT / "pyproject.toml", ROOT / "CMakeLists.txt", *sources]
    return hashlib.sha256(b"".join([bytes(ROOT), *(file.read_bytes() for file in files)])).hexdigest()


def exempt_editable_finder() -> None:
    """pytest warns that it is too late to rewrite this module, which stops a project that takes warnings as errors."""
    for file in importlib.metadata.files("ascend-conformance") or []:
        if file.suffix == ".py" and len(file.parts) == 1:
            with open(str(file.locate()), "a", encoding="utf-8") as finder:
                finder.write('\n__doc__ = "PYTEST_DONT_REWRITE"\n')


def install(extras: set[str]) -> None:
    wants_ascend = sys.version_info < (3, 12)
    extras = extras | {"ascendc"} | ({"ascend", "compiler"} if wants_ascend else set())
    torch = [] if is_installed("torch") else [TESTED_TORCH]
    pip("install", *torch, "--editable", f".[{','.join(sorted(extras))}]" if extras else ".")
    exempt_editable_finder()
    if wants_ascend and is_installed("triton"):
        pip("uninstall", "--yes", "triton", "triton-ascend")
        pip("install", "--no-deps", "triton-ascend")
    elif not wants_ascend and not is_installed("triton"):
        pip("install", "triton")


def main() -> None:
    stamp, wanted = Path(sys.prefix, "ascend-conformance.stamp"), {fingerprint(), *sys.argv[1:]}
    if sys.prefix == sys.base_prefix:
        sys.exit("error: this replaces Triton, so run it in a virtual environment")
    if not (stamp.exists() and wanted <= set(stamp.read_text().split())):
        print(f"Setting up {sys.prefix}; the first time takes a few minutes.", file=sys.stderr)
        stamp.unlink(missing_ok=True)
        install(set(sys.argv[1:]))
        stamp.write_text("\n".join(wanted))
    # pip does this for a wheel. Without it, each process compiles the sources again where Python writes no bytecode.
    for package in ROOT.glob("*/ascend_*"):
        compileall.compile_dir(package, quiet=1)


if __name__ == "__main__":
    main()
