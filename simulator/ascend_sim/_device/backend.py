"""Builds and loads the native part of the device, which is in `native/`."""

import ctypes
import os
import platform
import shlex
import shutil
import subprocess
from pathlib import Path

import torch

from ascend_sim import _core
from ascend_sim._session import cache
from ascend_sim._session.building import built_once
from ascend_sim._session.findings import SetupError

_SOURCES = Path(__file__).parent / "native"
# From this size on, mapping the poison is quicker than writing it. Workspaces are often larger, and little used.
_LAZY_FROM_BYTES = 16 << 20
_FLAGS = [
    "-std=c++20",
    "-O1",
    "-ftree-vectorize",
    "-fPIC",
    "-shared",
    f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
    f"-DPOISON={_core.POISON}",
    f"-DLAZY_FROM_BYTES={_LAZY_FROM_BYTES}",
]
_LONGEST_COMPILER_OUTPUT = 3000
_library: ctypes.CDLL | None = None


def _compile(output: Path) -> None:
    """Compiles the backend against the installed torch. Raises `SetupError` if that fails."""
    compiler = shlex.split(os.environ.get("CXX") or "g++")
    if shutil.which(compiler[0]) is None:
        raise SetupError(
            f"The simulated npu device needs a C++ compiler, once for each version of torch, and `{compiler[0]}` was "
            "not found. Install g++ 10 or later, or set CXX to another compiler."
        )
    torch_folder = Path(torch.__file__).parent
    command = [*compiler, *_FLAGS, "-isystem", str(torch_folder / "include"), str(_SOURCES / "backend.cpp")]
    command += [f"-L{torch_folder / 'lib'}", "-lc10", "-ltorch_cpu", "-o", str(output)]
    finished = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if finished.returncode:
        raise SetupError(
            f"`{compiler[0]}` could not build the simulated npu device for torch {torch.__version__}. "
            f"It needs g++ 10 or later, or another compiler for C++20.\n{finished.stderr[:_LONGEST_COMPILER_OUTPUT]}"
        )


def build() -> Path:
    """Returns the backend's library, which is compiled once for each torch."""
    sources = [file.read_bytes() for file in sorted(_SOURCES.iterdir())]
    key = cache.digest(sources, _FLAGS, torch.__version__, torch.version.git_version, platform.machine())
    progress = f"Building the simulated npu device for torch {torch.__version__}. This happens once, in about 20 s."
    return built_once(f"device-{key[:20]}.so", _compile, progress)


def load() -> None:
    """Registers the backend with torch. That cannot be undone in this process."""
    global _library
    library = ctypes.CDLL(str(build()))
    library.ascend_sim_is_untouched.argtypes = [ctypes.c_void_p]
    library.ascend_sim_is_untouched.restype = ctypes.c_bool
    library.ascend_sim_hide_device.argtypes = [ctypes.c_bool]
    torch.utils.backend_registration.rename_privateuse1_backend("npu")
    _library = library


def is_loaded() -> bool:
    return _library is not None


def is_on_device(tensor: torch.Tensor) -> bool:
    """Says whether a tensor is on the simulated NPU. One on a real NPU is not."""
    return _library is not None and tensor.device.type == "npu"


def is_untouched(storage: torch.UntypedStorage) -> bool:
    """Says whether a storage is a new allocation on the device, which no operator of torch has written to."""
    return _library is not None and bool(_library.ascend_sim_is_untouched(storage._cdata))


def hide_device(is_hidden: bool) -> None:
    """Makes torch's C++ code count no device, or one again."""
    assert _library is not None
    _library.ascend_sim_hide_device(is_hidden)


def twin_of(tensor: torch.Tensor) -> torch.Tensor:
    """Gives a device tensor in the memory of a CPU tensor, or the other way round. It has no gradient."""
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction(), torch.no_grad():
        twin: torch.Tensor = torch.ops.ascend_sim.twin.default(tensor)
    return twin


def tensor_at(address: int) -> torch.Tensor | None:
    """Gives a flat tensor over the device's storage that holds an address, even if only C++ code knows of it."""
    if _library is None:
        return None
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        tensor: torch.Tensor | None = torch.ops.ascend_sim.tensor_at.default(address)
    return tensor


def host_view(tensor: torch.Tensor) -> torch.Tensor:
    """Gives a CPU tensor in the memory of a CPU or device tensor. torch does not count a write through it."""
    if tensor.is_cpu:
        view: torch.Tensor = vars(torch._C.TensorBase)["data"].__get__(tensor)
        return view
    return twin_of(tensor)
