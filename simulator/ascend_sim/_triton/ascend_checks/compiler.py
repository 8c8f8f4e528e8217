"""Has Huawei's compiler plan a kernel's on-chip memory."""

import functools
import importlib.metadata
import importlib.util
import math
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ascend_sim._session.chips import Chip
from ascend_sim._triton.ascend_checks.diagnosis import (
    ATTEMPTS,
    Rejection,
    is_bare_crash,
    rejection_in,
    repeated_crash,
    why_not_run,
)
from ascend_sim._triton.ascend_checks.lowering import linalg_of
from ascend_sim._triton.lowered import Lowered

_TIMEOUT_SECONDS = 120
_RETRY = re.compile(r"overflow detected; automatically set (?:enable-)?([\w-]+)")
_OVERFLOW = re.compile(r"(\w+) overflow, requires (\d+) bits while (\d+) bits available")
_UNIFIED_BLOCK = re.compile(r"pointer_cast\((.*?)\) : memref<((?:\d+x)*)[a-z]+(\d+), #hivm.address_space<ub>")
_FLAGS = {
    "multibuffer": "enable-auto-multi-buffer",
    "enable_auto_bind_sub_block": "enable-auto-bind-sub-block",
    "enable_hivm_auto_cv_balance": "enable-hivm-auto-cv-balance",
    "limit_auto_multi_buffer_only_for_local_buffer": "limit-auto-multi-buffer-only-for-local-buffer",
    "limit_auto_multi_buffer_of_local_buffer": "limit-auto-multi-buffer-of-local-buffer",
    "set_workspace_multibuffer": "set-workspace-multibuffer",
    "tile_mix_vector_loop": "tile-mix-vector-loop",
    "tile_mix_cube_loop": "tile-mix-cube-loop",
}


class MemoryPlan(msgspec.Struct):
    """The compiler's answer about a kernel's on-chip memory.

    With no buffer, rejection or failure, the kernel fits. A failure means that the compiler could not run.
    """

    buffer: str = ""
    needed: int = 0
    available: int = 0
    failure: str = ""
    unified_bytes: int = 0  # that a kernel which fits takes
    rejection: Rejection | None = None
    turned_off: list[str] = []  # what the compiler gave up, by itself, to make the kernel fit


def _highest_address(planned: str) -> int:
    """Returns the end of the last block that a plan puts in the unified buffer."""
    highest = 0
    for starts, shape, bits in _UNIFIED_BLOCK.findall(planned):
        last_start = max(map(int, re.findall(r"%c(\d+)_i64", starts)), default=0)
        elements = math.prod(map(int, re.findall(r"\d+", shape)))
        highest = max(highest, last_start + elements * int(bits) // 8)
    return highest


@dataclass(frozen=True)
class Compiler:
    """An installation of Huawei's compiler."""

    folder: Path
    version: str

    def __str__(self) -> str:
        return f"ascendnpu-ir {self.version}"

    def plan(self, kernel: Lowered, chip: Chip) -> MemoryPlan:
        """Compiles a kernel that the lowering has accepted."""
        for _ in range(ATTEMPTS):
            try:
                status, log, planned = self._run(kernel, chip)
            except (subprocess.TimeoutExpired, OSError) as error:
                return MemoryPlan(failure=f"{self} did not finish ({type(error).__name__})")
            # The wheel lacks the last stage, so its exit status is 1 even when planning succeeded.
            if planned is not None or status == 0:
                turned_off = list(dict.fromkeys(_RETRY.findall(log)))
                return MemoryPlan(unified_bytes=_highest_address(planned or ""), turned_off=turned_off)
            # The compiler retries with less buffering; the last attempt is the one that counts.
            if overflows := _OVERFLOW.findall(log):
                buffer, needed, available = overflows[-1]
                return MemoryPlan(buffer, int(needed) // 8, int(available) // 8)
            if not is_bare_crash(log, status):
                break
        rejection = rejection_in(log, status) or repeated_crash(log, status)
        # A complaint about the missing last stage means that the kernel got through all the others.
        if rejection and "hivmc" not in rejection.message:
            return MemoryPlan(rejection=rejection)
        return MemoryPlan(failure=f"{self} stopped with {why_not_run(log, status)}")

    def _run(self, kernel: Lowered, chip: Chip) -> tuple[int, str, str | None]:
        """Returns the exit status, the log, and the planned module if there is one."""
        program = self.folder / ("bishengir-compile-a5" if chip.is_950 else "bishengir-compile")
        flags = [f"--{flag}={kernel.options[name]}".lower() for name, flag in _FLAGS.items() if name in kernel.options]
        flags += [f"--enable-{stage}-compile=true" for stage in ("hfusion", "hivm", "triton-kernel")]
        linalg = re.sub(r', mix_mode = "\w*"', "", linalg_of(kernel).text)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "kernel.mlir").write_text(linalg, encoding="utf-8")
            flags += [f"--target={chip.compiler_target}", f"--save-temps={folder}", "-o", "kernel"]
            command = [str(program), "kernel.mlir", *flags]
            done = subprocess.run(command, cwd=folder, capture_output=True, timeout=_TIMEOUT_SECONDS)
            planned = Path(folder, "module.hivm.opt.mlir")
            log = (done.stdout + done.stderr).decode(errors="replace")
            return done.returncode, log, planned.read_text(errors="replace") if planned.exists() else None


@functools.cache
def find_compiler() -> Compiler | None:
    spec = importlib.util.find_spec("ascendnpuir")
    if spec is None or spec.origin is None:
        return None
    return Compiler(Path(spec.origin).parent / "bin", importlib.metadata.version("ascendnpu-ir"))
