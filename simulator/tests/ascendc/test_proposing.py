"""The tables that `init` proposes from a project's build files."""

from pathlib import Path

import pytest

from ascend_sim._ascendc.hosting.tables import Project
from ascend_sim.internal import propose_tables

KERNEL = '#include "kernel_operator.h"\n'
HOST = '#include "acl/acl.h"\n'


class Proposed:
    """Writes a project, adds the proposed tables to its pyproject.toml, and reads them as the simulator does."""

    def __init__(self, root, files):
        self.root = root
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text.encode())
        self.file = root / "pyproject.toml"
        proposal = propose_tables(root, self.file, "Ascend910B4")
        assert {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()} == set(files)
        self.notes = "\n".join(proposal.notes)
        self.file.write_text("\n".join(proposal.tables))
        self.project = Project(self.file)

    def settings(self, recipe):
        sources = sorted(str(path.relative_to(self.root)) for path in recipe.sources)
        folders = [str(path.relative_to(self.root)) for path in recipe.include_dirs]
        return sources, folders, sorted(recipe.defines), recipe.auto_sync

    def module(self, name):
        return list(map(self.settings, self.project.recipes_of_module(name)))

    def library(self, name):
        return list(map(self.settings, self.project.recipes_of_library(name)))


@pytest.fixture
def proposed(tmp_path):
    return lambda files: Proposed(tmp_path / "my [new] project", files)


def test_a_library_gets_a_table_for_each_target_that_it_links(proposed):
    top = """\ufeffproject(ops)\r
        option(WITH_MORE "more" OFF)\r
        include(${ASCEND_HOME_PATH}/ascendc.cmake)\r
        include(cmake/kernels.cmake)\r
        add_compile_definitions(EVERYWHERE)\r
        ADD_SUBDIRECTORY(csrc)\r
    """
    helper = """
        function(add_kernels name)
            ascendc_library(${name} STATIC ${ARGN})
            ascendc_compile_options(${name} PRIVATE -DTILE=64 --cce-auto-sync=off)
        endfunction()
    """
    inner = """
        #[[ add_library(commented SHARED host.cpp) ]]
        file(GLOB KERNELS CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/kernels/*.cpp)
        if(NOT (SOC_VERSION MATCHES "Ascend310.*|Ascend950") AND UNIX)
            list(FILTER KERNELS EXCLUDE REGEX "new\\\\.cpp$")
        elseif(TRUE)
            set(KERNELS "")
        endif()
        if(WITH_MORE)
            list(APPEND HOSTS more.cpp)
        endif()
        foreach(name IN ITEMS host absent)
            set(HOSTS ${HOSTS} "${name}.cpp")
        endforeach()
        add_kernels(kernels ${KERNELS})
        add_library(headers INTERFACE)
        target_include_directories(headers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
        add_library(binding SHARED ${HOSTS} ${GENERATED})
        set_target_properties(binding PROPERTIES OUTPUT_NAME my_ops)
        target_include_directories(binding PRIVATE ${TORCH_DIR}/include ${MY_SDK}/include)
        target_compile_definitions(binding PRIVATE NAME="a b")
        target_link_libraries(binding PRIVATE kernels headers ascendcl)
    """
    files = {"CMakeLists.txt": top, "cmake/kernels.cmake": helper, "csrc/CMakeLists.txt": inner, "include/a.h": ""}
    files |= {"csrc/host.cpp": HOST, "csrc/more.cpp": HOST, "csrc/kernels/a.cpp": KERNEL, "csrc/kernels/new.cpp": ""}
    result = proposed(files)
    assert result.library("libmy_ops.so") == [
        (["csrc/host.cpp"], ["include"], ["EVERYWHERE=1", 'NAME="a b"'], True),
        (["csrc/kernels/a.cpp"], [], ["TILE=64"], False),
    ]
    for unsure in ("WITH_MORE is taken to be OFF", "<GENERATED>", "<MY_SDK>/include", "csrc/absent.cpp"):
        assert unsure in result.notes
    assert "TORCH_DIR" not in result.notes
    again = propose_tables(result.root, result.file, "Ascend910B4")
    assert (again.tables, again.already_named) == ([], ["libmy_ops.so"])


@pytest.mark.parametrize(
    ("file", "text"),
    [("setup.py", 'setup(ext_modules=[CMakeExtension("my.ops._C")])'), ("my/__init__.py", "from my.ops import _C")],
)
def test_a_cmake_module_gets_its_package_from_python(proposed, file, text):
    result = proposed({"CMakeLists.txt": "pybind11_add_module(_C a.cpp)", "a.cpp": HOST, file: text})
    assert result.module("my.ops._C") == [(["a.cpp"], [], [], True)]


def test_a_setup_script_is_read_and_not_run(proposed):
    script = """
import glob, os
from pathlib import Path
open(os.path.join(os.path.dirname(__file__), "ran"), "w")
ROOT = Path(__file__).resolve().parent
CHIPS = os.environ.get("CHIPS", "all").lower()

class Build(build_ext):
    def build_extension(self, ext):
        flags = [f"-I{ROOT}/catlass/include", f"-I{os.getenv('ASCEND_HOME', '/usr/local/Ascend')}/include"]
        if "ascend950" in ext.sources[0]:
            flags.append("-DARCH=3510")
        else:
            flags.append("-DARCH=2201")

def extension(name, folder):
    sources = [str(path) for path in (ROOT / folder).glob("*.cpp")]
    sources += glob.glob("shared/*.cpp")
    macros = [("A", None), ("B", 2)]
    return NpuExtension(name, sources, define_macros=macros, extra_compile_args=["--cce-auto-sync=off"])

modules = []
if CHIPS in ("910", "all"):
    modules.append(extension("my._C", "src"))
else:
    modules.append(extension("my._never", "src"))
if has_new_compiler():
    modules.append(Extension(name="my._new", sources=["ascend950/a.cpp"]))
modules.append(Extension("my._cpu", ["cpu/plain.cpp", find_more()]))
"""
    files = {"setup.py": script, ".gitmodules": "[submodule]\n  path = catlass\n", "cpu/plain.cpp": ""}
    files |= dict.fromkeys(["src/a.cpp", "src/b.cpp", "src/c.cpp", "shared/d.cpp", "ascend950/a.cpp"], KERNEL)
    result = proposed(files)
    assert '"src/*.cpp"' in result.file.read_text()
    (result.root / "catlass/include").mkdir(parents=True)
    sources = ["shared/d.cpp", "src/a.cpp", "src/b.cpp", "src/c.cpp"]
    assert result.module("my._C") == [(sources, ["catlass/include"], ["A=1", "ARCH=2201", "B=2"], False)]
    assert result.module("my._never") == result.module("my._new") == result.module("my._cpu") == []
    for unsure in ("has_new_compiler()", "my._new is left out", "my._cpu is left out", "git submodule update"):
        assert unsure in result.notes


def test_operators_get_the_folders_and_sources_that_they_include(proposed):
    files = {"common/include/util/shapes.h": '#include "logs.h"', "common/src/shapes.cpp": "", "more/logs.h": ""}
    for name in ("one", "two", "three"):
        files[f"ops/{name}/op_host/tiling.cpp"] = f'#include "log/log.h"\n#include "util/shapes.h"\nOP_ADD({name});'
        files[f"ops/{name}/op_kernel/{name}.cpp"] = KERNEL
    files["ops/three/op_host/CMakeLists.txt"] = """
        add_ops_compile_options(OP_NAME three OPTIONS --cce-auto-sync=off -DOURS=1)
        add_ops_compile_options(OP_NAME three COMPUTE_UNIT Ascend950 OPTIONS -DTHEIRS=1)
    """
    result = proposed(files | {"unused/log/log.h": ""})
    folders = {folder.path.name: folder for folder in result.project.operator_folders}
    sources = ["common/src/shapes.cpp", "ops/three/op_host/tiling.cpp"]
    assert result.settings(folders["three"].recipe)[:3] == (sources, ["common/include", "more"], ["OURS=1"])
    assert [name for name, folder in folders.items() if folder.has_auto_sync(name)] == ["one", "two"]
    assert result.file.read_text().count("[[tool") == 2


@pytest.mark.parametrize(
    ("file", "text", "note"),
    [
        ("CMakeLists.txt", "add_library(a SHARED a.cpp", "not closed"),
        ("CMakeLists.txt", "if(A)", "has no end"),
        ("CMakeLists.txt", "include(CMakeLists.txt)", "without end"),
        ("CMakeLists.txt", "add_subdirectory(absent)", "could not be read"),
        ("setup.py", "def (", "not valid Python"),
    ],
)
def test_a_broken_build_file_is_named(proposed, file, text, note):
    assert note in proposed({file: text}).notes


def test_the_operator_project_of_these_tests_is_found(tmp_path):
    folder = Path(__file__).with_name("operator_project")
    (table,) = propose_tables(folder, tmp_path / "pyproject.toml", "Ascend910B4").tables
    (tmp_path / "pyproject.toml").write_text(table)
    assert [each.path for each in Project(tmp_path / "pyproject.toml").operator_folders] == [folder]
