"""The fake torch_npu, tbe and acl, as projects use them."""

import importlib.metadata
import importlib.util
import sys

import pytest
import torch
from packaging.version import Version

import ascend_sim


@pytest.mark.parametrize(
    ("soc", "version", "family", "unified_kib", "vector_cores"),
    [
        ("Ascend910B4", 224, "Ascend910B", 192, 40),
        ("Ascend910B2", 221, "Ascend910B", 192, 48),
        ("Ascend910_9382", 253, "Ascend910_93", 192, 48),
        ("Ascend950PR_9579", 260, "Ascend950", 248, 56),
    ],
)
def test_every_query_describes_the_simulated_chip(soc, version, family, unified_kib, vector_cores):
    with ascend_sim.simulate(soc):
        import acl
        import torch_npu
        from tbe.common.platform import get_soc_spec, set_current_compile_soc_info

        set_current_compile_soc_info(torch.npu.get_device_name(torch.npu.current_device()))
        assert get_soc_spec("UB_SIZE") == unified_kib * 1024
        assert get_soc_spec("SHORT_SOC_VERSION") == family
        assert acl.get_soc_name() == soc
        assert torch_npu.npu.get_soc_version() == version
        assert torch.npu.get_device_properties(0).vector_core_num == vector_cores
        assert torch.npu.get_device_limit(0)["vector_core_num"] == vector_cores


@pytest.mark.ascend_front_end
def test_tritons_driver_for_ascend_is_the_active_one(simulation):
    from triton.backends import backends

    assert [name for name, backend in backends.items() if backend.driver.is_active()] == ["ascend"]


def test_a_fallback_from_an_unknown_size_is_recorded(simulation):
    from tbe.common.platform import get_soc_spec

    with pytest.raises(ascend_sim.Unsupported, match="SMASK_SIZE"):
        get_soc_spec("SMASK_SIZE")
    [gap] = simulation.capture.unsupported
    assert gap.location.file == __file__


def test_the_package_looks_installed_and_says_that_it_is_simulated(simulation):
    import torch_npu

    assert importlib.util.find_spec("torch_npu") is not None
    assert importlib.metadata.version("torch-npu") == importlib.metadata.version("torch_npu") == torch_npu.__version__
    assert Version(torch_npu.__version__).local == "simulated"
    assert Version(torch_npu.__version__).release == Version(torch.__version__).release


def test_the_names_of_other_vendors_do_not_exist(simulation):
    import torch_npu

    assert [name for name in ("cuda", "mlu", "musa", "npu") if hasattr(torch_npu, name)] == ["npu"]
    with pytest.raises(ModuleNotFoundError):
        import torch_npu.utlis


def test_a_submodule_can_be_imported_and_its_functions_are_gaps(simulation):
    from acl.rt import memcpy
    from torch_npu._C._distributed_c10d import ProcessGroupHCCL
    from torch_npu.multiprocessing.reductions import rebuild_npu_tensor
    from torch_npu.npu.utils import get_cann_version, synchronize
    from torchair.core._concrete_graph import _is_symlist

    assert synchronize is torch.npu.synchronize
    assert get_cann_version("CANN") == "9.0.0"
    for function in (memcpy, _is_symlist, ProcessGroupHCCL.Options, rebuild_npu_tensor):
        with pytest.raises(ascend_sim.Unsupported, match=f"{function.__name__} needs a device"):
            function()


def test_a_fallback_from_any_operator_is_recorded(simulation):
    import torch_npu

    with pytest.raises(ascend_sim.Unsupported, match="fast_gelu"):
        torch_npu.fast_gelu(torch.ones(2, device="npu"))
    assert len(simulation.capture.unsupported) == 1


def test_dtypes_have_the_vendors_numbers(simulation):
    import torch_npu

    assert (torch_npu.hifloat8, torch_npu.float8_e8m0fnu, torch_npu.float4_e2m1fn_x2) == (290, 293, 296)
    with pytest.raises(ascend_sim.Unsupported, match="npu_dtype_cast"):
        torch_npu.npu_dtype_cast(torch.ones(2, device="npu"), torch_npu.hifloat8)


@pytest.mark.parametrize(("name", "gaps"), [("ND", 0), ("FRACTAL_NZ", 1)])
def test_a_format_that_a_kernel_would_notice_is_a_gap(simulation, name, gaps):
    import torch_npu

    assert torch_npu.npu_format_cast(torch.ones(2, device="npu"), torch_npu.Format[name]).tolist() == [1, 1]
    assert len(simulation.capture.unsupported) == gaps


def test_the_profiler_runs_but_has_no_results(simulation):
    from torch_npu.profiler import ProfilerActivity, profile

    with profile(activities=[ProfilerActivity.NPU]) as profiler:
        profiler.step()
    with pytest.raises(ascend_sim.Unsupported, match="profiler"):
        list(profiler.key_averages())


def test_a_count_of_memory_may_be_printed_but_not_judged(simulation):
    used = (torch.npu.max_memory_allocated() - torch.npu.memory_allocated()) / 2**20
    assert f"{used:.1f}" == "0.0"
    assert not simulation.capture.unsupported
    assert used < 100
    assert "does not count" in simulation.capture.unsupported[0].reason


def test_transfer_to_npu_moves_cuda_code_until_the_simulation_ends():
    before = torch.ones, torch.Generator, torch.cuda.is_available, torch.Tensor.cuda, list(sys.meta_path)
    for _ in range(2):
        with ascend_sim.simulate():
            assert not torch.cuda.is_available()
            from torch_npu.contrib import transfer_to_npu  # noqa: F401

            assert torch.cuda.get_device_name("cuda:0") == "Ascend910B4"
            generator = torch.Generator("cuda")
            assert isinstance(generator, torch.Generator)
            tensors = [
                torch.ones(2).cuda(),
                torch.ones(2).to(torch.device("cuda", 0)),
                torch.rand(2, device="cuda", generator=generator),
                torch.nn.Linear(2, 2).cuda().weight,
            ]
            assert all(tensor.is_cuda and tensor.device.type == "npu" for tensor in tensors)
    assert (torch.ones, torch.Generator, torch.cuda.is_available, torch.Tensor.cuda, sys.meta_path) == before
    assert not [name for name in sys.modules if name.partition(".")[0] in ("torch_npu", "tbe", "acl")]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("method", ["assertRtolEqual", "assertEqual"])
def test_the_vendors_test_case_compares_tensors(simulation, method, dtype):
    from torch_npu.testing.testcase import TestCase

    compare = getattr(TestCase(), method)
    right = torch.tensor([0.0, 1.0, 2.0], dtype=dtype)
    compare([right.npu()], [right])
    for wrong in (right + 0.1, right[:2], right / right):
        with pytest.raises(AssertionError):
            compare([wrong.npu()], [right])


def test_compiled_functions_run_as_written(simulation):
    doubled = torch.compile(lambda x: x * 2, fullgraph=True)
    assert doubled(torch.ones(2, device="npu")).tolist() == [2, 2]
    assert any("torch.compile" in reason for reason in simulation.not_checked)


def test_a_process_group_on_hccl_is_a_gap(simulation):
    with pytest.raises(ascend_sim.Unsupported, match="HCCL"):
        torch.distributed.init_process_group(backend="hccl", rank=0, world_size=1)
    assert len(simulation.capture.unsupported) == 1
