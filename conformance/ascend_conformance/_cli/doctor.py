"""The `doctor` command. It imports neither torch nor Triton, and asks child processes whatever needs them."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping

import click

from ascend_conformance._environment import installed_versions, sign_of_cann

_PROBE_SECONDS = 120
_AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"
_DEVICE = """
from ascend_conformance._sandbox.device import Device
device = Device("npu")
version = device.versions["CANN"] or "of an unknown version"
print(f"{device.name} with CANN {version} (task queue: {device.versions['task queue']})")
"""
_TRITON = """
from ascend_sim import find_installation
try:
    find_installation() and __import__("triton")
except Exception as error:
    raise SystemExit(" ".join(str(error).split()))
"""


def _probe(code: str) -> tuple[bool, str]:
    """Whether the code ran, and its last line or that of its error."""
    command, environment = [sys.executable, "-c", code], os.environ | {_AUTOLOAD: "0"}
    try:
        done = subprocess.run(command, env=environment, capture_output=True, errors="replace", timeout=_PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        return False, f"no answer in {_PROBE_SECONDS} s"
    lines = (done.stderr if done.returncode else done.stdout).strip().splitlines()
    return not done.returncode, lines[-1] if lines else f"exit code {done.returncode}"


def conflicts(versions: Mapping[str, str], sign: str | None) -> Iterator[str]:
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
            f"Source CANN's set_env.sh, uninstall torch-npu, or set {_AUTOLOAD}=0"
        )
    if (wanted := versions["torch-npu"].split(".")[:2]) != versions.get("torch", "").split(".")[:2]:
        yield f"torch_npu {versions['torch-npu']} needs torch {'.'.join(wanted)}, not {versions.get('torch', 'none')}"


def _simulator(versions: Mapping[str, str]) -> str:
    if "triton-ascend" in versions:
        memory = "every check" if "ascendnpu-ir" in versions else "no check of on-chip memory: add the `compiler` extra"
        return f"Triton kernels run, with {memory}"
    if "triton" in versions:
        return "Triton kernels run, without Ascend's own checks: those need the `ascend` extra, on Python 3.10 or 3.11"
    return "only torch and C++ implementations run: for Triton kernels, add the `ascend` extra or install triton"


def doctor_command() -> int:
    versions, sign = installed_versions(), sign_of_cann()
    for name, version in versions.items():
        click.echo(f"{name:19} {version}")
    has_torch, why = _probe("import torch, ascend_sim")
    # Where it runs, the simulator judges Triton: later builds of triton-ascend are meant to lie over upstream's.
    problems = list(conflicts({n: v for n, v in versions.items() if n != "triton" or not has_torch}, sign))
    if not has_torch:
        problems.append(f"torch or the simulator cannot be imported: {why}. Install it again")
    elif not (triton := _probe(_TRITON))[0]:
        problems.append(f"Triton cannot be used: {triton[1]}")
    has_device, device = _probe(_DEVICE) if has_torch and "torch-npu" in versions else (False, "it needs torch_npu")
    if sign and has_torch and "torch-npu" in versions and not has_device:
        problems.append(f"the NPU cannot be used: {device}. Check npu-smi info and ASCEND_RT_VISIBLE_DEVICES")
    click.echo(f"\n--target sim: {_simulator(versions) if has_torch else 'nothing runs'}")
    click.echo(f"--target npu: {device if has_device else f'nothing runs: {device}'}")
    click.echo(f"--target auto: {f'npu, since {sign}' if sign else 'sim, since there is no sign of CANN'}\n")
    click.echo("\n".join(f"problem: {problem}" for problem in problems) or "No problem was found.")
    return 2 if problems else 0
