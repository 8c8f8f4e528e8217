"""What the tests of Ascend C share. Keep many kernels in one source: each source is compiled once, and then cached."""

import functools
from pathlib import Path

import pytest

from ascend_sim import Location, ascendc
from ascend_sim._ascendc.compiling.compiler import MISSING_COMPILER, find_compiler

from .cube_steps import Steps

_SOURCES = Path(__file__).parent / "kernels"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.slow)
            item.add_marker(pytest.mark.skipif(find_compiler() is None, reason=MISSING_COMPILER))


@pytest.fixture(scope="session")
def load():
    """Loads a source of the folder `kernels`, as in `load("copies.cpp", auto_sync=False, TILE=64)`."""

    @functools.cache
    def load_once(name, auto_sync=True, **defines):
        return ascendc.load(_SOURCES / name, defines=defines, auto_sync=auto_sync)

    return load_once


@pytest.fixture(scope="session")
def line_in():
    """The location of the one line that holds some text, in a source of the folder `kernels`."""

    def find(name, text):
        path = _SOURCES / name
        (number,) = (number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line)
        return Location(str(path), number)

    return find


@pytest.fixture
def steps(simulation, load):
    """An empty list of calls for the cube core."""
    return Steps(load("cube_steps.cpp"))
