"""A project's native code that needs CANN is stood in for, and nothing else is."""

import importlib
import importlib.machinery
import sys

import pytest
import torch

import ascend_sim

_FILES = {
    "setup.py": 'import torch_npu\nsetup(requires=["absent_dependency"], ext_modules=[Extension(name="shop._C")])',
    "csrc/CMakeLists.txt": "set(NAME shop_ops)\nadd_library(${NAME} SHARED ops.cpp)\ninclude(${ASCEND_HOME_PATH})",
    "bindings/CMakeLists.txt": "pybind11_add_module(fast fast.cpp)\ntarget_link_libraries(fast ascendcl)",
    "csrc/ops.cpp": 'TORCH_LIBRARY_EXPAND(CONCAT(shop, _npu), m)\n{\n  m.def(\n"rotate(Tensor x) -> Tensor");\n}',
    "cuda/setup.py": 'setup(ext_modules=[CUDAExtension("shop._cuda")])',
    "shop/__init__.py": "",
}
# dlopen refuses these files, as it refuses a library whose dependencies are absent.
_NEEDS_CANN = b"\0libascendcl.so\0shop_npu\0rotate(Tensor x) -> Tensor\0"
_NEEDS_CUDA = b"\0libcudart.so\0"


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "my project"
    for name, text in _FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    monkeypatch.syspath_prepend(root)
    yield root
    sys.modules.pop("shop", None)


def assert_is_a_recorded_gap(simulation, function, name):
    with pytest.raises(ascend_sim.Unsupported, match=f"{name} is native code that needs CANN"):
        function(torch.ones(1))
    assert name in simulation.capture.unsupported[-1].reason
    assert simulation.capture.unsupported[-1].location.file == __file__


def test_an_unbuilt_module_loads_and_each_call_is_a_gap(project, simulation):
    assert not hasattr(torch.ops.shop_npu, "rotate")
    from shop._C import scale

    assert not simulation.capture.unsupported
    assert_is_a_recorded_gap(simulation, scale, "shop._C.scale")
    assert_is_a_recorded_gap(simulation, torch.ops.shop_npu.rotate.default, "torch.ops.shop_npu.rotate.default")


def test_a_private_function_and_a_constant_are_gaps_too(project, simulation):
    from shop import _C

    assert_is_a_recorded_gap(simulation, _C._forward, "shop._C._forward")
    assert_is_a_recorded_gap(simulation, lambda x: len(x) * _C.BLOCK, "shop._C.BLOCK")


def test_a_module_that_only_cmake_names(project, simulation):
    assert_is_a_recorded_gap(simulation, importlib.import_module("shop.fast").scale, "shop.fast.scale")


@pytest.mark.parametrize("contents", [None, _NEEDS_CANN])
def test_a_library_gives_its_own_operators_and_no_others(project, simulation, contents):
    path = project / "shop" / "libshop_ops.so"
    if contents:
        path.write_bytes(contents)
    torch.ops.load_library(str(path))
    assert torch.library.register_fake("shop_npu::rotate")(torch.empty_like) is torch.empty_like
    with torch.library._scoped_library("shop_npu", "IMPL") as library:
        library.impl("rotate", torch.empty_like, "Meta")
        with pytest.raises(RuntimeError, match="does not exist"):
            library.impl("rotat", torch.empty_like, "Meta")
    assert_is_a_recorded_gap(simulation, torch.ops.shop_npu.rotate, "torch.ops.shop_npu.rotate")
    assert not hasattr(torch.ops.shop_npu, "rotat")
    assert not hasattr(torch.ops.aten, "rotate")


@pytest.mark.parametrize("suffix", [importlib.machinery.EXTENSION_SUFFIXES[0], ".cpython-39-riscv64-linux-gnu.so"])
def test_a_built_module_is_stood_in_for_only_if_it_needs_cann(project, simulation, suffix):
    (project / "shop" / f"for_npu{suffix}").write_bytes(_NEEDS_CANN)
    (project / "shop" / f"for_gpu{suffix}").write_bytes(_NEEDS_CUDA)
    assert_is_a_recorded_gap(simulation, importlib.import_module("shop.for_npu").scale, "shop.for_npu.scale")
    with pytest.raises(ImportError):
        importlib.import_module("shop.for_gpu")


@pytest.mark.parametrize("name", ["shop._c", "shop._cuda", "shop.helpers", "json.fast", "absent_dependency"])
def test_any_other_missing_module_is_an_ordinary_error(project, simulation, monkeypatch, name):
    monkeypatch.chdir(project)
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module(name)


def test_any_other_library_is_an_ordinary_error(project, simulation):
    (project / "libshop_ops.so").write_bytes(_NEEDS_CUDA)
    for name in ("libshop_opps.so", "libshop_ops.so"):
        with pytest.raises(OSError, match=name):
            torch.ops.load_library(str(project / name))


def test_the_stand_ins_end_with_the_simulation(project):
    with ascend_sim.simulate():
        importlib.import_module("shop._C")
    assert not hasattr(torch.ops.shop_npu, "rotate")
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("shop._C")
