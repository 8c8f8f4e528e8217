"""The `doctor` command. It imports neither torch nor Triton, and asks child processes whatever needs them."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping

import click

from ascend_conformance._environment import AUTOLOAD_VARIABLE, installed_versions, sign_of_cann
from ascend_conformance._options import NOT_JUDGED

_PROBE_SECONDS = 120
# The versions that the project's tests have run with.
_TESTED = {
    "torch": ("2.11", "2.13"),
    "triton-ascend": ("3.2.0",),
    "triton": ("3.6",),
    "ascendnpu-ir": ("1.2.0",),
    "torch-npu": ("2.13",),
}
_ON_THE_FIRST_TRITON = (
    "Kernels written for triton-ascend 3.2.1 or 3.2.2 run on 3.2.0 too. The simulator adds what they need, which was\n"
    "read from the later source and has not been compared with those releases."
)
_DEVICE = """
from ascend_conformance._running.device import Device
device = Device("npu")
version = device.versions["CANN"] or "of an unknown version"
print(f"{device.name} with CANN {version} (task queue: {device.versions['task queue']})")
"""
_SIMULATED_DEVICE = """
from ascend_sim import SetupError
from ascend_sim.internal import prepare_device
try:
    prepare_device()
except SetupError as error:
    raise SystemExit(str(error).splitlines()[0])
"""
_ASCEND_C = """
from ascend_sim import SetupError
from ascend_sim.internal import require_compiler
try:
    print(f"Ascend C kernels run, with {require_compiler().description}")
except SetupError as error:
    raise SystemExit(str(error))
"""
_TRITON = """
from ascend_sim.internal import find_installation
try:
    if find_installation():
        import triton
except Exception as error:
    raise SystemExit(" ".join(str(error).split()))
"""


def _probe(code: str) -> tuple[bool, str]:
    """Runs Python code in a child process. Returns whether it ran, and its last line or that of its error."""
    command = [sys.executable, "-c", code]
    environment = os.environ | {AUTOLOAD_VARIABLE: "0"}
    try:
        done = subprocess.run(command, env=environment, capture_output=True, errors="replace", timeout=_PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        return False, f"no answer in {_PROBE_SECONDS} s"
    has_run = done.returncode == 0
    output = done.stdout if has_run else done.stderr
    lines = output.strip().splitlines()
    if not lines:
        return has_run, f"exit code {done.returncode}"
    return has_run, lines[-1]


def _major_and_minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


def version_line(name: str, version: str) -> str:
    """Gives a package's version, and says whether this project has been tested with it."""
    line = f"{name:19} {version}"
    if name not in _TESTED:
        return line
    release = version.partition("+")[0]
    is_tested = any(f"{release}.".startswith(f"{tested}.") for tested in _TESTED[name])
    verdict = "tested with" if is_tested else "not tested; tested only with"
    return f"{line:35} ({verdict} {' and '.join(_TESTED[name])})"


def conflicts(versions: Mapping[str, str], sign: str | None) -> Iterator[str]:
    """Describes each installed package that clashes with another, or with this machine's CANN."""
    if "triton" in versions and "triton-ascend" in versions:
        yield (
            "triton and triton-ascend are both installed, and share their files. Run: pip uninstall -y triton "
            f"triton-ascend && pip install --no-deps triton-ascend=={versions['triton-ascend']}"
        )
    if "torch-npu" not in versions:
        if sign:
            yield f"{sign}, but torch_npu is not installed. Install the one for this torch, or pass --target sim"
        return
    if not sign:
        yield (
            "torch_npu is installed without CANN, which makes `import torch` fail in other programs. "
            f"Source CANN's set_env.sh, uninstall torch-npu, or set {AUTOLOAD_VARIABLE}=0"
        )
    wanted = _major_and_minor(versions["torch-npu"])
    if wanted != _major_and_minor(versions.get("torch", "")):
        yield f"torch_npu {versions['torch-npu']} needs torch {wanted}, not {versions.get('torch', 'none')}"


def _simulator(versions: Mapping[str, str]) -> str:
    """Says what the simulator can run and check with these packages."""
    if "triton-ascend" in versions:
        memory = "every check" if "ascendnpu-ir" in versions else "no check of on-chip memory: add the `compiler` extra"
        return f"Triton kernels run, with {memory}"
    if "triton" in versions:
        return "Triton kernels run, without Ascend's own checks: those need the `ascend` extra, on Python 3.10 or 3.11"
    return "only torch and C++ implementations run: for Triton kernels, add the `ascend` extra or install triton"


def doctor_command() -> int:
    """Prints the versions, what runs on each target, and any problems. Returns the exit code."""
    versions = installed_versions()
    sign = sign_of_cann()
    for name, version in versions.items():
        click.echo(version_line(name, version))
    if versions.get("triton-ascend", "").startswith("3.2.0"):
        click.echo(f"\n{_ON_THE_FIRST_TRITON}")

    has_torch, import_error = _probe("import torch, ascend_sim")
    if has_torch:
        # The simulator judges Triton itself, since later builds of triton-ascend are meant to lie over upstream's.
        other_versions = {name: version for name, version in versions.items() if name != "triton"}
        problems = list(conflicts(other_versions, sign))
        triton_works, triton_error = _probe(_TRITON)
        if not triton_works:
            problems.append(f"Triton cannot be used: {triton_error}")
        on_sim = _simulator(versions)
        is_built, build_error = _probe(_SIMULATED_DEVICE)
        if not is_built:
            problems.append(build_error)
            on_sim = "nothing runs"
        else:
            on_sim += f"\n              {_probe(_ASCEND_C)[1]}"
    else:
        problems = list(conflicts(versions, sign))
        problems.append(f"torch or the simulator cannot be imported: {import_error}. Install it again")
        on_sim = "nothing runs"

    on_npu = "nothing runs: it needs torch_npu"
    if has_torch and "torch-npu" in versions:
        has_device, answer = _probe(_DEVICE)
        on_npu = answer if has_device else f"nothing runs: {answer}"
        if sign and not has_device:
            problems.append(f"the NPU cannot be used: {answer}. Check npu-smi info and ASCEND_RT_VISIBLE_DEVICES")
    automatic = f"npu, since {sign}" if sign else "sim, since there is no sign of CANN"

    click.echo(f"\n--target sim: {on_sim}")
    click.echo(f"--target npu: {on_npu}")
    click.echo(f"--target auto: {automatic}\n")
    if not problems:
        click.echo("No problem was found.")
        return 0
    for problem in problems:
        click.echo(f"problem: {problem}")
    return NOT_JUDGED
