import pytest
import torch
import triton
import triton.language as tl

import ascend_sim
from ascend_sim._triton.frontend import lowering
from ascend_sim._triton.installation import inspect_folder

SOURCE = """
    CONSTANT = tl.constexpr({constant})

    @triton.jit
    def helper():
        return {term}

    @triton.jit
    def kernel(out):
        tl.store(out, CONSTANT + helper())
"""


@triton.jit
def fill(out):
    tl.store(out + tl.arange(0, 4), 1.0)


def test_the_front_end_prints_its_generic_form(simulation):
    assert '"tt.store"(' in fill[(1,)](torch.empty(4)).asm["ttir"]


@pytest.fixture
def run_edited(values_only, module_from):
    def run(constant, term):
        module_from(SOURCE.format(constant=constant, term=term), "edited.py")["kernel"][(1,)](out := torch.empty(1))
        return out.item()

    return run


def test_an_edit_is_never_hidden_by_the_cache(run_edited):
    assert [run_edited(1, 10), run_edited(22, 10), run_edited(22, 300)] == [11, 32, 322]


def test_lowering_is_cached_on_disk_and_survives_damage(run_edited, monkeypatch, tmp_path):
    monkeypatch.setenv("ASCEND_SIM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(
        "ascend_sim._triton.frontend.hooks._executables", type("Forgetful", (dict,), {"get": lambda *_: None})()
    )
    lowered, real = [], lowering._make_ttir
    monkeypatch.setattr(lowering, "_make_ttir", lambda *arguments: lowered.append(1) or real(*arguments))
    assert (run_edited(1, 2), run_edited(1, 2), len(lowered)) == (3, 3, 1)
    for entry in (tmp_path / "cache").rglob("*.json"):
        entry.write_text('{"ttir": ')
    assert (run_edited(1, 2), len(lowered)) == (3, 2)


def test_two_tritons_in_one_environment_are_explained(tmp_path):
    def install(name, version):
        folder = tmp_path / f"{name.replace('-', '_')}-{version}.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")

    (tmp_path / "triton").mkdir()
    (tmp_path / "triton/__init__.py").touch()
    install("triton", "3.6.0")
    assert str(inspect_folder(tmp_path / "triton")) == "triton 3.6.0"
    install("triton-ascend", "3.2.0")
    with pytest.raises(ascend_sim.SetupError, match=r"(?s)two Tritons are mixed.*pip uninstall"):
        inspect_folder(tmp_path / "triton")


def test_an_unknown_chip_is_refused():
    with pytest.raises(ValueError, match="Ascend910B4"), ascend_sim.simulate("Ascend911"):
        pass


@pytest.mark.parametrize(("soc", "cores"), [("Ascend910B4", 20), ("910b1", 24)])
def test_the_driver_gives_the_chips_cores(soc, cores):
    with ascend_sim.simulate(soc):
        properties = triton.runtime.driver.active.utils.get_device_properties(torch.npu.current_device())
    assert (properties["num_aicore"], properties["num_vectorcore"]) == (cores, 2 * cores)
