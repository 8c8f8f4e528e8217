"""Kernels written for later versions of triton-ascend, and what those versions emit. None of them can be installed."""

import dataclasses
import os
import types

import pytest
import torch
import triton
import triton.language as tl
from triton._C import libtriton

import ascend_sim
from ascend_sim._triton.frontend import lowering
from ascend_sim._triton.launcher import Launcher

pytestmark = pytest.mark.ascend_front_end


@pytest.mark.parametrize(
    "expression",
    [
        "x.to(tl.float8e4nv).to(tl.float32)",
        "tl.exp(x.to(tl.float64))",
        "tl.sum(x, 0, dtype=tl.float32)",
        "x > 0 and x > 1 and x > 2",
        "[x for _ in (1, 2)]",
    ],
)
def test_what_only_this_version_refuses_is_not_judged(evaluate, expression):
    with pytest.raises(ascend_sim.Unsupported, match=r"3\.2\.0 refuses this, but later versions do not"):
        evaluate(expression, torch.empty(16), x=torch.ones(16))


@pytest.mark.parametrize(
    "expression",
    [
        "tl.exp(x.to(tl.int32))",
        "tl.sum(x, 0, dtpe=tl.float32)",
        "x << 1",
        "tl.dot(x[:, None], x[None, :], input_precision='tf32x3')",
        "tl.clamp(x > 0, x > 0, x > 0)",
    ],
)
def test_what_every_version_refuses_is_a_fault(evaluate, fault, expression):
    fault("compile-error", evaluate, expression, torch.empty(16), x=torch.ones(16))


@triton.jit
def fill(out, values):
    tl.store(out, values[0])


def test_arguments_that_only_later_versions_take(values_only, evaluate):
    with pytest.raises(ascend_sim.Unsupported, match="later versions"):
        fill[(1,)](torch.empty(1), (1, 2))
    with pytest.raises(ascend_sim.Unsupported, match="Only the Ascend 950 has fp8"):
        evaluate("x.to(tl.float32)", torch.empty(16), x=torch.ones(16).to(torch.float8_e5m2))


def test_the_dialects_of_later_versions_are_loaded(evaluate, monkeypatch):
    loaded = []
    buffers = types.SimpleNamespace(load_dialects=lambda context: loaded.append("buffer"))
    ascend = types.SimpleNamespace(load_dialects=lambda context: loaded.append("ascend"))
    monkeypatch.setattr(libtriton, "buffer_ir", buffers, raising=False)
    monkeypatch.setattr(libtriton, "ascend", types.SimpleNamespace(ir=ascend), raising=False)
    evaluate("x", torch.empty(2), x=torch.ones(2))
    assert loaded == ["buffer", "ascend"]


@pytest.mark.parametrize(
    ("old", "new", "expression", "expected"),
    [
        ("tt.sort", "ascend.sort", "tl.sort(x)", [-300, 1, 2, 300]),
        ("tt.flip", "ascend.flip", "tl.flip(x, 0)", [-300, 1, 300, 2]),
        ("tt.annotation", "annotation.mark", "extension.cast(x, tl.int8, overflow_mode='saturate')", [2, 127, 1, -128]),
    ],
)
def test_the_later_names_of_operations(evaluate, monkeypatch, old, new, expression, expected):
    lower = lowering.lower

    def lower_as_later(*arguments):
        lowered = lower(*arguments)
        assert f'"{old}"' in lowered.output.ttir
        lowered.output.ttir = lowered.output.ttir.replace(f'"{old}"', f'"{new}"')
        return dataclasses.replace(lowered, key=f"{lowered.key} later")

    monkeypatch.setattr(lowering, "lower", lower_as_later)
    x = torch.tensor([2, 300, 1, -300], dtype=torch.int16)
    assert evaluate(expression, x, "from triton.language.extra.cann import extension", x=x).tolist() == expected


def test_a_lowering_that_aborts_in_the_process_does_not_end_it(simulation, module_from, monkeypatch):
    def abort(*arguments, **options):
        os.write(2, b"Assertion `rank > 0' failed.")
        os.abort()

    monkeypatch.setattr(lowering, "is_first_version", lambda installation: False)
    Launcher.active.toolchain.compiler = None
    source = "@triton.jit\ndef kernel(out):\n    tl.store(out, {})\n"
    assert "func.func" in module_from(source.format(1.0))["kernel"][(1,)](torch.empty(1)).asm["ttadapter"]
    assert simulation.findings == []
    monkeypatch.setattr("subprocess.run", abort)
    with pytest.warns(ascend_sim.KernelWarning, match="compiler-rejection.*rank > 0"):
        module_from(source.format(2.0))["kernel"][(1,)](torch.empty(1))
