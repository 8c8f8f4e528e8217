"""What the tests of every package share."""

import os
import re
from pathlib import Path

import hypothesis
import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
hypothesis.settings.load_profile("seeded")
SLOW_FIXTURES = {"check", "command", "invoke", "pytester", "start"}


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Starts cold, unless the caller names a cache, and is shared by the workers of one run."""
    folder = tmp_path_factory.getbasetemp()
    cache = os.environ.setdefault("ASCEND_SIM_CACHE", str((folder.parent if "gw" in folder.name else folder) / "cache"))
    # A test with a cache of its own then need not build the device again.
    os.environ.setdefault("ASCEND_SIM_BUILDS", os.path.join(cache, "builds"))


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[1] / "shared"
    if not (folder / "subjects").is_dir():
        pytest.skip("the vendor's subjects and golden vectors are not in ../shared")
    return folder


def pytest_addoption(parser):
    parser.addoption("--full-sweeps", action="store_true", help="run every parameter set of the tests marked `sweep`")


def _is_outside_its_sample(item):
    sweep = item.get_closest_marker("sweep")
    if sweep is None:
        return False
    return "sample" not in sweep.kwargs or not re.search(sweep.kwargs["sample"], item.callspec.id)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Cuts each sweep to its sample. Marks as slow each test that starts a process, or needs Huawei's compiler."""
    if not config.getoption("full_sweeps"):
        config.hook.pytest_deselected(items=[item for item in items if _is_outside_its_sample(item)])
        items[:] = [item for item in items if not _is_outside_its_sample(item)]
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames) or item.get_closest_marker("ascend_compiler"):
            item.add_marker(pytest.mark.slow)


def pytest_runtest_setup(item):
    """Skips a test whose marker needs a tool of Ascend's that is not installed."""
    needs = {marker.name for marker in item.iter_markers()} & {"ascend_front_end", "ascend_compiler"}
    if needs:
        from ascend_sim._triton.ascend_checks.compiler import find_compiler
        from ascend_sim._triton.installation import find_installation

        if not getattr(find_installation(), "is_ascend", False):
            pytest.skip("needs the triton-ascend front end, which needs Python 3.10 or 3.11")
        if "ascend_compiler" in needs and find_compiler() is None:
            pytest.skip("needs the `compiler` extra")
