"""No cache serves a kernel that was lowered from other values."""

import types

import pytest
import torch
import triton.language as tl

import ascend_sim

HEADER = """
import os, types

def read():
    return int(os.environ["NUMBER"])

settings = types.ModuleType("settings")
"""
# Each way in which a number can reach a kernel: the code that prepares it, and the expression in the kernel.
WAYS = {
    "global": ("N = tl.constexpr(read())", "N"),
    "annotated global": ("N: tl.constexpr = read()", "N"),
    "module attribute": ("settings.N = tl.constexpr(read())", "settings.N"),
    "lazy module": (
        "settings.__getattr__ = lambda name: getattr(types.SimpleNamespace(N=tl.constexpr(read())), name)",
        "settings.N",
    ),
    "getattr": ("settings.N = tl.constexpr(read())", "getattr(settings, 'N')"),
    "Python function": ("settings.read = read", "settings.read()"),
    "environment": ("", "int(os.getenv('NUMBER'.value))"),
    "list": ("settings.all = [read()]", "settings.all.__getitem__(0)"),
    "class": ("settings.Sizes = type('Sizes', (), {'N': read()})", "settings.Sizes.N"),
    "property": ("settings.sizes = type('Sizes', (), {'N': property(lambda _: read())})()", "settings.sizes.N"),
    "nested kernel": ("N = tl.constexpr(read())\n@triton.jit\ndef inner():\n    return N + 0", "inner()"),
    "default argument": ("@triton.jit\ndef inner(N: tl.constexpr = read()):\n    return N + 0", "inner()"),
    "builtin": ("@tl.core.builtin\ndef inner(_builder=None):\n    return tl.constexpr(read())", "inner()"),
}


@pytest.fixture
def load(values_only, module_from, monkeypatch):
    def kernel_with(way, number):
        monkeypatch.setenv("NUMBER", str(number))
        preparation, expression = WAYS[way]
        source = f"{HEADER}\n{preparation}\n@triton.jit\ndef kernel(out):\n    tl.store(out, {expression})\n"
        return module_from(source, "same_name.py")["kernel"]

    return kernel_with


def result(kernel, *arguments, dtype=torch.float32):
    kernel[(1,)](out := torch.empty(1, dtype=dtype), *arguments)
    return out.item()


@pytest.mark.ascend_front_end
@pytest.mark.parametrize("way", WAYS)
def test_the_same_source_with_another_value(load, way):
    assert [result(load(way, number)) for number in (1, 2)] == [1, 2]


@pytest.mark.ascend_front_end
@pytest.mark.parametrize("way", ["lazy module", "Python function", "property"])
def test_the_same_kernel_with_another_value(load, monkeypatch, way):
    kernel = load(way, 1)
    assert result(kernel) == 1
    monkeypatch.setenv("NUMBER", "2")
    assert result(kernel) == 2


@pytest.mark.parametrize("way", ["global", "nested kernel"])
def test_a_global_that_changes_for_a_while(values_only, load, monkeypatch, line_of, way):
    kernel = load(way, 1)
    assert (result(kernel), values_only.findings) == (1, [])
    with monkeypatch.context() as patched:
        patched.setitem(kernel.fn.__globals__, "N", tl.constexpr(2))
        with pytest.warns(ascend_sim.KernelWarning, match="changed-global: `N`"):
            assert result(kernel, dtype=torch.float16) == 2
        assert result(kernel) == 2
    assert result(kernel, dtype=torch.float16) == 1
    assert [finding.location for finding in values_only.findings] == [line_of(kernel, "def kernel")]


def test_a_script_may_change_globals_that_the_kernel_hides(values_only, module_from):
    kernel = module_from("@triton.jit\ndef kernel(out):\n    step = 3\n    tl.store(out, step)\n")["kernel"]
    for number in (1, 2):
        kernel.fn.__globals__.update(out=number, step=number)
        assert result(kernel) == 3
    assert values_only.findings == []


@pytest.mark.ascend_front_end
def test_a_constexpr_object_that_prints_the_same(values_only, module_from):
    kernel = module_from("@triton.jit\ndef kernel(out, S: tl.constexpr):\n    tl.store(out, S.value.n)\n")["kernel"]
    settings = type("Settings", (types.SimpleNamespace,), {"__repr__": lambda _: "settings"})
    assert [result(kernel, settings(n=number)) for number in (1, 2)] == [1, 2]


def test_a_longer_decorator_moves_the_findings(values_only, module_from, fault):
    def line_of_fault(decorator):
        kernel = module_from(f"{decorator}\ndef kernel(out):\n    tl.store(out + 1, 0)\n", "same_name.py")["kernel"]
        return fault("out-of-bounds", result, kernel).location.line

    assert line_of_fault("@triton.jit(\n)") == line_of_fault("@triton.jit") + 1


@pytest.mark.ascend_front_end
def test_a_switch_in_the_environment(values_only, module_from, monkeypatch, fault):
    kernel = module_from("N = 4\n@triton.jit\ndef kernel(out):\n    tl.store(out, N)\n")["kernel"]
    with monkeypatch.context() as patched:
        patched.setenv("TRITON_ALLOW_NON_CONSTEXPR_GLOBALS", "1")
        assert result(kernel) == 4
    fault("compile-error", result, kernel)


def test_a_global_that_a_local_variable_hides_may_change(values_only, module_from):
    kernel = module_from("@triton.jit\ndef kernel(out):\n    acc = 3.0\n    tl.store(out, acc)\n")["kernel"]
    for dtype in (tl.float32, tl.float16):
        kernel.fn.__globals__["acc"] = dtype
        kernel[(1,)](out := torch.empty(1))
    assert (out.item(), values_only.findings) == (3, [])
