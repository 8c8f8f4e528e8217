"""The build for an NPU, with a fake cmake. CANN's own CMake package has never run here."""

import re
import shutil

import pytest

from ascend_kernels import ascendc
from ascend_kernels.ascendc import _project
from ascend_kernels.ascendc.__main__ import main

# It notes its arguments, and fails if they hold the word in FAIL_AT.
CMAKE = """#!/bin/sh
echo "$*" >> "$CALLS"
case " $* " in *" $FAIL_AT "*) echo "Scanning"; echo "tile.h:7: error: no such call"; exit 2;; esac
if [ "$4" = package ] && [ "$FAIL_AT" != no-installer ]; then cp "$INSTALLER" "$2/custom_opp_linux.run"; fi
"""
INSTALLER = """
[ "$FAIL_AT" = no-library ] && exit 0
library="${1#--install-path=}/vendors/ascend_conformance/op_api/lib"
mkdir -p "$library" && touch "$library/libcust_opapi.so" && chmod 550 "$library"
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A folder to build in, whose package is on the search path."""
    (tmp_path / "cmake").write_text(CMAKE)
    (tmp_path / "cmake").chmod(0o755)
    (tmp_path / "installer").write_text(INSTALLER)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    monkeypatch.setenv("INSTALLER", str(tmp_path / "installer"))
    monkeypatch.setenv("FAIL_AT", "nothing")
    monkeypatch.setenv("MAX_JOBS", "3")
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(tmp_path / "my operators/vendors/ascend_conformance"))
    return tmp_path / "my operators"


def libraries_in(folder):
    return [str(path.relative_to(folder)) for path in folder.rglob("*.so")]


def test_it_builds_the_sources_and_installs_them_into_its_folder(folder):
    assert main([str(folder)]) == 0
    work = folder / "ascend_conformance-build"
    assert (folder.parent / "calls").read_text().splitlines() == [
        f"-S {_project.sources()} -B {work} -G Unix Makefiles",
        f"--build {work} --target binary --parallel 3",
        f"--build {work} --target package --parallel 3",
    ]
    assert libraries_in(folder) == ["vendors/ascend_conformance/op_api/lib/libcust_opapi.so"]


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("-S", "build.log.\ntile.h:7: error: no such call"),
        ("binary", "build.log.\ntile.h:7: error: no such call"),
        ("no-installer", "made 0 installers"),
        ("no-library", "no libcust_opapi.so"),
    ],
)
def test_a_failed_build_removes_the_old_package_and_leaves_its_reason(folder, monkeypatch, capsys, step, said):
    assert main([str(folder)]) == 0
    monkeypatch.setenv("FAIL_AT", step)
    assert main([str(folder)]) == 1
    assert said in capsys.readouterr().err
    assert said in _project.why_missing()
    assert libraries_in(folder) == []

    monkeypatch.setenv("FAIL_AT", "nothing")
    assert main([str(folder)]) == 0
    assert said not in _project.why_missing()


def test_a_missing_cmake_is_named(folder, monkeypatch):
    monkeypatch.setenv("PATH", str(folder))
    assert main([str(folder)]) == 1
    assert "cmake cannot be run" in _project.why_missing()


def test_a_folder_that_cannot_be_made_is_refused(folder, capsys):
    shutil.copy(__file__, folder)
    with pytest.raises(SystemExit):
        main([str(folder)])
    assert "cannot build in" in capsys.readouterr().err


def test_every_operator_has_a_name_of_our_own_and_the_source_that_cann_looks_for():
    host_code = "".join(path.read_text() for path in (_project.sources() / "op_host").glob("*.cpp"))
    types = {"Conformance" + name.title().replace("_", "") for name in ascendc.__all__}
    assert set(re.findall(r"OP_ADD\((\w+)\)", host_code)) == types
    kernels = {path.stem for path in (_project.sources() / "op_kernel").glob("*.cpp")}
    assert kernels == {f"conformance_{name}" for name in ascendc.__all__}
    assert f"set(package_name {_project.VENDOR})" in (_project.sources() / "CMakeLists.txt").read_text()
