"""Builds the operator project with CANN's own CMake package, and installs it into a folder of your choice."""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from ascend_kernels.ascendc._project import FAILURE_NOTE, VENDOR, sources

_LINES_OF_A_FAILURE = 12
_ERROR = re.compile(r"\berror\b", re.IGNORECASE)


class _BuildError(Exception):
    """A step of the build has failed."""


def _first_error(output: str) -> str:
    """Gives the lines from the first error on. If no line names one, it gives the last lines."""
    lines = [line for line in output.splitlines() if line.strip()]
    first = next((number for number, line in enumerate(lines) if _ERROR.search(line)), -_LINES_OF_A_FAILURE)
    return "\n".join(lines[first:][:_LINES_OF_A_FAILURE])


def _run(log: Path, *parts: str | Path) -> None:
    """Runs one step, and adds its output to the log."""
    command = [str(part) for part in parts]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        raise _BuildError(f"{command[0]} cannot be run: {error}") from None
    output = done.stdout.decode(errors="replace")
    with log.open("a", encoding="utf-8") as file:
        file.write(f"$ {shlex.join(command)}\n{output}")
    if done.returncode != 0:
        raise _BuildError(f"`{shlex.join(command)}` failed. All its output is in {log}.\n{_first_error(output)}")


def _build(folder: Path, work: Path, package: Path) -> None:
    log = work / "build.log"
    jobs = os.environ.get("MAX_JOBS") or str(len(os.sched_getaffinity(0)))
    _run(log, "cmake", "-S", sources(), "-B", work, "-G", "Unix Makefiles")
    for target in ("binary", "package"):
        _run(log, "cmake", "--build", work, "--target", target, "--parallel", jobs)
    installers = list(work.glob("*.run"))
    if len(installers) != 1:
        raise _BuildError(f"the build made {len(installers)} installers in {work}, and not one")
    # Without this option, the installer would write into CANN's own folder.
    _run(log, "bash", installers[0], f"--install-path={folder}")
    if not (package / "op_api/lib/libcust_opapi.so").is_file():
        raise _BuildError(f"the installer has put no libcust_opapi.so into {package}. Its output is in {log}.")


def _remove(folder: Path) -> None:
    """Removes an earlier build or package. CANN's installer makes its folders read-only."""
    if not folder.exists():
        return
    for inner, _, _ in os.walk(folder):
        os.chmod(inner, 0o700)
    shutil.rmtree(folder)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m ascend_kernels.ascendc", description=__doc__)
    parser.add_argument("folder", type=Path, help=f"the package goes into FOLDER/vendors/{VENDOR}")
    folder = parser.parse_args(arguments).folder.absolute()
    work = folder / f"{VENDOR}-build"
    package = folder / "vendors" / VENDOR
    try:
        # An old package must not be checked in place of one that no longer builds.
        _remove(package)
        _remove(work)
        work.mkdir(parents=True)
    except OSError as error:
        parser.error(f"cannot build in {folder}: {error}")
    print(f"Building our Ascend C operators in {work}", flush=True)
    try:
        _build(folder, work, package)
    except _BuildError as error:
        note = f"the build of our Ascend C operators, which needs CANN 9.0 or later, has failed: {error}"
        _remove(package)
        package.mkdir(parents=True)
        (package / FAILURE_NOTE).write_text(note, encoding="utf-8")
        print(f"error: {note}", file=sys.stderr)
        return 1
    print(f"Installed. To use them, add {package} to ASCEND_CUSTOM_OPP_PATH.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
