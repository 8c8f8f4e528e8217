"""Installs the first release beside this checkout, so that a benchmark can time both in one run."""

import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

RELEASE = "0867f3e"
ROOT = Path(__file__).resolve().parents[1]


def release_python():
    """Returns an interpreter that has the release, and takes every other package from this environment."""
    folder = ROOT / "build" / f"release-{RELEASE}"
    python = folder / "bin" / "python"
    done = folder / "installed"
    if done.exists():
        return str(python)
    venv.create(folder, clear=True, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    # A folder that a .pth file names comes after the environment's own, and its .pth files are not read.
    borrowed = [path for path in sys.path if path.endswith("site-packages")]
    (packages / "borrowed.pth").write_text("\n".join(borrowed))
    with tempfile.TemporaryDirectory() as source:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        install = ["install", "--quiet", "--no-deps", "--target", packages, "--upgrade", source]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    done.touch()
    return str(python)
