"""The fake `torch_npu` package: its names, its submodules, and its entry among the installed distributions."""

import importlib.metadata
import re
import sys
import types
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from ascend_sim._host import cann
from ascend_sim._host.formats import CASTS, format_names
from ascend_sim._host.modules import Submodules, add_finder, fake_module, is_operator_name, missing_attributes
from ascend_sim._host.npu_queries import complete_torch_npu_module
from ascend_sim._host.profiler import profiler_module
from ascend_sim._host.testing import testcase_module
from ascend_sim._host.transfer import transfer_to_npu
from ascend_sim._session.chips import Chip
from ascend_sim._session.patches import Patches

# It says "simulated" wherever a report shows it.
_VERSION = f"{torch.__version__.partition('+')[0]}+simulated"
_SUBPACKAGES = """_C _afd _inductor asd contrib distributed dynamo jit multiprocessing onnx op_plugin optim profiler
    testing utils version"""
# The graph compilers that come with torch_npu, and that it makes importable under these names.
_GRAPH_COMPILERS = ("npugraph_ex", "torchair")
# What the real package has at its top, apart from subpackages, dtypes and names that begin with `npu_`.
# Projects tell one vendor from another with `hasattr`, so other names must not exist.
_OTHER_NAMES = """HiFloat8Tensor atb batch_norm_gather_stats_update batch_norm_reduce copy_memory_ crop_and_resize
    decode_jpeg dropout_with_byte_mask empty_with_format empty_with_swapped_memory erase_stream fast_gelu
    fused_cross_entropy_loss_with_max_sum fused_linear_cross_entropy_loss_with_max_sum_grad fused_linear_online_max_sum
    get_npu_format get_storage_size kl_div_backward matmul_checksum one_ save_npugraph_tensor scatter_update
    scatter_update_ unsafe_empty_with_format"""
# The `torch_npu` of each simulation. Simulations may be nested.
_FAKES: weakref.WeakSet[types.ModuleType] = weakref.WeakSet()


class _Distribution(importlib.metadata.Distribution):
    """Lets `importlib.metadata.version("torch_npu")` answer. It is also the finder that Python asks for it."""

    def read_text(self, filename: str) -> str | None:
        if filename != "METADATA":
            return None
        return f"Metadata-Version: 2.1\nName: torch-npu\nVersion: {_VERSION}\n"

    def locate_file(self, path: Any) -> Any:
        return Path(__file__).parent / path

    def find_spec(self, *arguments: object) -> None:
        """It finds no modules."""

    def find_distributions(self, context: Any = None) -> Iterator["_Distribution"]:
        name = getattr(context, "name", None) or ""
        if re.fullmatch(r"torch[-_.]npu", name, re.IGNORECASE):
            yield self


def is_simulating() -> bool:
    """Says whether `import torch_npu` now gives the module of a simulation."""
    module = sys.modules.get("torch_npu")
    return isinstance(module, types.ModuleType) and module in _FAKES


def add_answers(functions: Mapping[str, Callable[..., Any]]) -> None:
    """Makes functions the operators `torch_npu.NAME` and `torch.ops.npu.NAME` of the running simulation."""
    names = vars(sys.modules["torch_npu"])
    names.update(functions)
    names["_answers"].update(functions)


def answer_for(name: str) -> Callable[..., Any] | None:
    """Returns the function for an operator, also where a test has replaced `torch_npu.NAME`."""
    answers: dict[str, Callable[..., Any]] = vars(sys.modules["torch_npu"]).get("_answers", {})
    return answers.get(name)


def _exists_at_the_top(name: str) -> bool:
    return is_operator_name(name) or name in _OTHER_NAMES.split()


def _package() -> types.ModuleType:
    folder = Path(__file__).with_suffix("")
    package = fake_module(
        "torch_npu",
        __file__=str(folder / "__init__.py"),
        __getattr__=missing_attributes("torch_npu", _exists_at_the_top, is_noted=True),
        __version__=_VERSION,
        _answers={},
        **format_names(),
    )
    _FAKES.add(package)
    return package


def _subpackages() -> dict[str, types.ModuleType]:
    modules = {name: fake_module(f"torch_npu.{name}") for name in _SUBPACKAGES.split()}
    modules["profiler"] = profiler_module()
    vars(modules["version"]).update(__version__=_VERSION, git_version="simulated")
    vars(modules["utils"]).update(get_cann_version=lambda module="CANN": cann.CANN_VERSION)
    # `from package import name` imports a submodule only if the package lacks the name.
    for name in ("contrib", "testing"):
        del vars(modules[name])["__getattr__"]
    return modules


def install_torch_npu(patches: Patches, chip: Chip) -> None:
    """Makes `torch_npu`, its graph compilers, `tbe` and `acl` importable, with all their submodules."""
    patches.module("torch_npu", _package())
    add_answers(CASTS)
    patches.module("torch_npu.npu", complete_torch_npu_module(patches, chip))
    for name, module in _subpackages().items():
        patches.module(f"torch_npu.{name}", module)
    patches.module("torch_npu.testing.testcase", testcase_module())
    for name in _GRAPH_COMPILERS:
        patches.module(name, fake_module(name))
    cann.install_cann(patches, chip)
    add_finder(patches, _Distribution(), is_first=True)

    # The import comes later, when `patches` has been handed on.
    later_patches = patches.enter_context(Patches())
    makers = {"torch_npu.contrib.transfer_to_npu": lambda: transfer_to_npu(later_patches)}
    packages = [f"torch_npu.{name}" for name in _SUBPACKAGES.split()]
    Submodules([*packages, *_GRAPH_COMPILERS, *cann.PACKAGES], makers).install(patches)
