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

from ascend_sim._ascend.lowering import linalg_of
from ascend_sim._chips import Chip
from ascend_sim._frontend.lowered import Lowered

_TIMEOUT_SECONDS = 120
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


class Plan(msgspec.Struct):
    """With neither a buffer nor a failure, the kernel fits. A failure of the compiler proves nothing."""

    buffer: str = ""
    needed: int = 0
    available: int = 0
    failure: str = ""
    unified_bytes: int = 0  # that a kernel which fits takes


def _highest_address(planned: str) -> int:
    """The end of the last block that a plan puts in the unified buffer."""
    ends = (
        max(map(int, re.findall(r"%c(\d+)_i64", starts)), default=0)
        + math.prod(map(int, shape.split("x")[:-1])) * int(bits) // 8
        for starts, shape, bits in _UNIFIED_BLOCK.findall(planned)
    )
    return max(ends, default=0)


@dataclass(frozen=True)
class Compiler:
    folder: Path
    version: str

    def __str__(self) -> str:
        return f"ascendnpu-ir {self.version}"

    def plan(self, kernel: Lowered, chip: Chip) -> Plan:
        linalg = linalg_of(kernel)
        if linalg.failure:
            return Plan(failure=f"its lowering stopped with {linalg.failure}")
        program = self.folder / ("bishengir-compile-a5" if chip.is_950 else "bishengir-compile")
        flags = [f"--{flag}={kernel.options[name]}".lower() for name, flag in _FLAGS.items() if name in kernel.options]
        flags += [f"--enable-{stage}-compile=true" for stage in ("hfusion", "hivm", "triton-kernel")]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "kernel.mlir").write_text(re.sub(r', mix_mode = "\w*"', "", linalg.text), encoding="utf-8")
            command = [
                str(program),
                "kernel.mlir",
                f"--target={chip.name}",
                *flags,
                f"--save-temps={folder}",
                "-o",
                "kernel",
            ]
            try:
                done = subprocess.run(command, cwd=folder, capture_output=True, timeout=_TIMEOUT_SECONDS)
            except (subprocess.TimeoutExpired, OSError) as error:
                return Plan(failure=f"{self} did not finish ({type(error).__name__})")
            # The wheel lacks the last stage, so its exit status is 1 even when planning succeeded.
            if (planned := Path(folder, "module.hivm.opt.mlir")).exists():
                return Plan(unified_bytes=_highest_address(planned.read_text(errors="replace")))
            if done.returncode == 0:
                return Plan()
        log = (done.stdout + done.stderr).decode(errors="replace")
        # The compiler retries with less buffering; the last attempt is the one that counts.
        if overflows := _OVERFLOW.findall(log):
            buffer, needed, available = overflows[-1]
            return Plan(buffer, int(needed) // 8, int(available) // 8)
        reason = re.search(r"error: .*", log)
        return Plan(failure=f"{self} stopped with {reason[0][:200] if reason else f'exit status {done.returncode}'}")


@functools.cache
def find_compiler() -> Compiler | None:
    spec = importlib.util.find_spec("ascendnpuir")
    if spec is None or spec.origin is None:
        return None
    return Compiler(Path(spec.origin).parent / "bin", importlib.metadata.version("ascendnpu-ir"))
