"""Where CANN's libraries are, and what this installation can run."""

import contextlib
import functools
import importlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ascend_kernels import _aclnn

_OLDER_FAMILIES = "ops_infer", "ops_train", "math", "sparse", "fft", "rand"
# aclnn found no kernel for the operator on this chip, or no package of kernels at all.
NO_KERNEL_STATUSES = (561003, 561112)
# How torch_npu words such a status, and a symbol that no library has.
_LACKS_OPERATOR = re.compile(
    rf"error code is ({'|'.join(map(str, NO_KERNEL_STATUSES))})\b|GetWorkspaceSize not in libopapi\.so"
)
# The operators that have run in this process. If one of them lacks a kernel, it is for that input only.
has_run: set[str] = set()


class Unavailable(NotImplementedError):
    """This installation cannot run the operator at all. The suite reports it as not run."""


def custom_packages() -> Iterator[Path]:
    """Yields the folders of custom operator packages, in the order in which they are searched."""
    for folder in os.environ.get("ASCEND_CUSTOM_OPP_PATH", "").split(":"):
        if folder:
            yield Path(folder)
    vendors = Path(os.environ.get("ASCEND_OPP_PATH", "/nonexistent"), "vendors")
    config = vendors / "config.ini"
    if not config.is_file():
        return
    priority = re.search(r"^\s*load_priority\s*=(.*)", config.read_text("utf-8-sig", "replace"), re.MULTILINE)
    if priority is None:
        return
    for name in priority[1].split(","):
        if name.strip():
            yield vendors / name.strip()


def search_path() -> list[str]:
    """Lists the libraries that may have an operator, in torch_npu's order.

    Like torch_npu, this passes over a custom library that another user could have put there.
    """
    custom = (package / "op_api/lib/libcust_opapi.so" for package in custom_packages())
    trusted = [path for path in custom if path.is_file() and path.stat().st_uid in (0, os.geteuid())]
    families = Path(os.environ.get("ASCEND_HOME_PATH", "/nonexistent"), "lib64").glob("libopapi_*.so")
    built_in = ["libopapi.so", *(f"libaclnn_{family}.so" for family in _OLDER_FAMILIES)]
    return [*map(str, [*trusted, *sorted(families)]), *built_in, "libnnopbase.so", "libascendcl.so"]


@functools.cache
def libraries() -> _aclnn.Libraries:
    return _aclnn.Libraries(search_path())


def _simulation() -> Any:
    """Gives the simulator's operator projects, or None outside a simulation."""
    return vars(torch_npu()).get("_simulated_aclnn")


def offer_to_simulation(folder: Path) -> None:
    """Lets a simulation build the operator project in this folder. Outside a simulation it does nothing."""
    if simulation := _simulation():
        simulation.add_folder(folder)


def libraries_for(name: str) -> _aclnn.Libraries:
    """Gives the libraries in which to look for an operator. In a simulation, a project's own come first."""
    paths = _simulation().libraries_with(name) if _simulation() else []
    return _libraries_at(*paths) if paths else libraries()


@functools.cache
def _libraries_at(*paths: str) -> _aclnn.Libraries:
    return _aclnn.Libraries(list(paths))


def raising_faults() -> contextlib.AbstractContextManager[None]:
    """Surrounds a call. A simulation then raises what it has found, which cannot pass through the C interface."""
    return _simulation().call() if _simulation() else contextlib.nullcontext()


def is_stand_in() -> bool:
    """Says whether the loaded libraries are this project's mock of CANN, which runs on a CPU."""
    return libraries().has("aclIsStandIn")


def torch_npu() -> Any:
    """Imports torch_npu, or raises `Unavailable`."""
    try:
        return importlib.import_module("torch_npu")
    except ImportError as error:
        raise Unavailable(f"torch_npu cannot be imported: {error}") from None


@functools.cache
def cann_version() -> str:
    """Gives the installed CANN's version, or an empty string if it is too old to tell."""
    read = getattr(torch_npu().npu.utils, "get_cann_version", lambda: "")
    return str(read() or "")


def operators_version() -> str:
    """The release that torch_npu's operators follow: CANN's own, or in a simulation that of the answers for them."""
    return getattr(torch_npu(), "_answers_as_cann", None) or cann_version()


def is_at_least(version: str, major: int) -> bool:
    found = re.match(r"\d+", version)
    return found is not None and int(found[0]) >= major


def require_version(name: str, version: str, major: int | None) -> None:
    """Raises `Unavailable` if `version` is older than the major release that `name` needs."""
    if major is not None and not is_at_least(version, major):
        raise Unavailable(
            f"{name} needs CANN {major}.0 or later, and this is {version or 'too old to say its version'}"
        )


def require(name: str, major: int | None) -> None:
    """Raises `Unavailable` unless this CANN is new enough and has both phases of an aclnn operator."""
    require_version(name, cann_version(), major)
    for symbol in (f"{name}GetWorkspaceSize", name):
        if not libraries_for(name).has(symbol):
            raise Unavailable(f"no CANN library has {symbol}; looked in {', '.join(search_path())}")


def vendor_function(name: str) -> Callable[..., Any]:
    """Gives one of torch_npu's operators. A call raises `Unavailable` if CANN does not have it for this chip."""
    module = torch_npu()
    if not hasattr(module, name):
        raise Unavailable(f"torch_npu {module.__version__} has no {name}")

    def call(*arguments: Any, **options: Any) -> Any:
        try:
            results = getattr(module, name)(*arguments, **options)
        except RuntimeError as error:
            if name not in has_run and _LACKS_OPERATOR.search(str(error)):
                raise Unavailable(f"this CANN has no {name} for this chip: {error}") from None
            raise
        has_run.add(name)
        return results

    return call
