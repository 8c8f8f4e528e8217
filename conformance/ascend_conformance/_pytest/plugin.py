"""The pytest plugin's entry point. It is loaded in every pytest run, so it imports nothing until a flag asks."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ascend-conformance")
    group.addoption("--npu-sim", action="store_true", help="run NPU tests on the CPU, with Triton launches simulated")
    group.addoption("--npu-sim-soc", default="Ascend910B4", metavar="SOC", help="the chip to simulate")
    group.addoption("--npu-sim-strict", action="store_true", help="let the simulator's warnings fail tests too")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # A conftest.py may import torch_npu, so the simulation starts before those are read.
    _start_simulation(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    _start_simulation(config, config.option)


def _start_simulation(config: pytest.Config, options: object) -> None:
    if getattr(options, "npu_sim", False) and not config.pluginmanager.has_plugin("npu-sim"):
        from ascend_conformance._environment import keep_torch_npu_out

        keep_torch_npu_out()
        from ascend_conformance._pytest.npu_sim import SimulatedNpu

        soc, strict = vars(options)["npu_sim_soc"], vars(options)["npu_sim_strict"]
        config.pluginmanager.register(SimulatedNpu(config, soc, strict), "npu-sim")
