"""The cache of builds, and what a source that does not compile gives."""

import subprocess

import pytest
import torch

import ascend_sim
from ascend_sim import KernelFault, Location, Unsupported, ascendc
from ascend_sim._ascendc.compiling.rewriting import Rewriter

STORE = '#include "value.h"\n__global__ __aicore__ void store(int32_t* out) { *out = VALUE + EXTRA; }\n'


def stored_by(kernels):
    out = torch.zeros(1, dtype=torch.int32, device="npu")
    kernels.store[1](out)
    return out.item()


def test_a_build_is_cached_by_content(tmp_path, monkeypatch):
    folder = tmp_path / "a földer"
    (folder / "headers").mkdir(parents=True)
    source = folder / "store.asc"
    source.write_text("\ufeff" + STORE, newline="\r\n")
    header = folder / "headers/value.h"
    header.write_text("#define VALUE 10")

    def load(extra):
        return ascendc.load(source, include_dirs=[header.parent], defines={"EXTRA": extra})

    activities = []
    with ascend_sim.Simulation(on_activity=activities.append) as simulation:
        assert stored_by(load(1)) == 11
        assert "compiling" in activities
        assert simulation.coverage.lines_run() == [Location(str(source), 2)]
        assert stored_by(load(2)) == 12
        header.write_text("#define VALUE 20")
        assert stored_by(load(1)) == 21
        (folder / "value.h").write_text("#define VALUE 10")
        assert stored_by(load(1)) == 11
        monkeypatch.delattr(subprocess, "run")
        assert stored_by(load(1)) == 11


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("AscendC::NewCall(1);", "`AscendC::NewCall`"),
        ("Conv3DBackpropInput();", "`Conv3DBackpropInput`"),
        ('#include "lib/new_intf.h"', "the header `lib/new_intf.h`"),
    ],
)
def test_what_the_simulator_lacks_is_a_gap_at_its_line(tmp_path, simulation, statement, name):
    source = tmp_path / "gap.cpp"
    source.write_text(f"namespace AscendC {{}}\n__global__ void kernel() {{\n{statement}\n}}\n")
    kernels = ascendc.load(source)
    with pytest.raises(Unsupported, match=name) as caught:
        kernels.kernel[1]()
    assert caught.value.location == Location(str(source), 3)
    assert not simulation.findings


@pytest.mark.parametrize(
    ("statement", "message"),
    [("int length = lenght;", "undeclared identifier 'lenght'"), ('#include "mine.h"', "'mine.h' file not found")],
)
def test_a_mistake_shows_the_compilers_message(tmp_path, statement, message):
    source = tmp_path / "mistake.cpp"
    source.write_text(f"__global__ void kernel() {{\n{statement}\n}}\n")
    for _ in ("compiled", "cached"):
        with pytest.raises(KernelFault, match=message) as caught:
            ascendc.load(source)
        assert (caught.value.finding.kind, caught.value.finding.location) == ("compile-error", (str(source), 2))


WITH_A_MISSING_MEMBER = """
template <bool is_wrong>
struct Counter {
  int count() {
    if constexpr (is_wrong) return this->absent;
    return 7;
  }
};
__global__ __aicore__ void store(int32_t* out) { *out = Counter<IS_WRONG>().count(); }
"""


def test_a_missing_member_is_a_mistake_only_in_code_that_is_used(tmp_path, simulation):
    source = tmp_path / "counter.cpp"
    source.write_text(WITH_A_MISSING_MEMBER)
    assert stored_by(ascendc.load(source, defines={"IS_WRONG": "false"})) == 7
    with pytest.raises(KernelFault, match="no member named 'absent'"):
        stored_by(ascendc.load(source, defines={"IS_WRONG": "true"}))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": "absent.cpp"}, "absent.cpp is not a file"),
        ({"include_dirs": ["absent"]}, "absent does not exist"),
        ({"defines": {"A B": 1}}, "cannot be the name of a macro"),
        ({"defines": {"A": [1]}}, "must be a number or one line of text"),
    ],
)
def test_wrong_arguments_are_refused(arguments, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        ascendc.load(**{"source": __file__} | arguments)


@pytest.mark.parametrize("is_for_host", [True, False])
def test_rewriting_moves_no_line_and_leaves_strings_alone(is_for_host):
    text = """# 1 "/a.cpp"
template <class T = Pair<int, int>> ascend_sim_global void
kernel(Pair<T, int> first, const char*, int last[2]) {
  const char* text = "} <<<1>>>(ascend_sim_global"; char brace = '}'; int large = 1'000;
}
void host() { kernel<Pair<T, int>><<<1,
  nullptr, stream>>>(pair); friend Stream& operator<<<T>(Stream&, Box<Box<Box<T>>>()); }
"""
    rewriter = Rewriter(text, is_for_host=is_for_host)
    rewritten = rewriter.rewritten()
    (kernel,) = rewriter.definitions
    assert (kernel.name, kernel.line, kernel.parameters) == ("kernel", 2, ["first", "parameter_2", "last"])
    assert rewritten.count("\n") == text.count("\n")
    assert "(pair), ::ascend_sim::entry::fire(1, nullptr, stream); friend Stream& operator<<<T>(" in rewritten
    assert ('"} <<<1>>>(ascend_sim_global"' in rewritten) != is_for_host


def test_a_tiling_key_may_be_defined_by_the_build(tmp_path, simulation):
    source = tmp_path / "keyed.cpp"
    source.write_text('#include "kernel_operator.h"\n__global__ void store(int32_t* out) { *out = TILING_KEY_IS(3); }')
    assert stored_by(ascendc.load(source, defines={"TILING_KEY_VAR": 3})) == 1


def test_a_pack_of_another_type_compiles_as_it_does_for_the_vendor(tmp_path, simulation):
    source = tmp_path / "pack.cpp"
    source.write_text(
        "template <class T, T... Ns> struct IntegerSequence {};\n"
        "template <class Sequence, class T, size_t N> struct MakeIntegerSequenceImpl;\n"
        "template <class T, size_t... Ns> struct MakeIntegerSequenceImpl<IntegerSequence<T, Ns...>, T, 0> {\n"
        "  static constexpr int count = sizeof...(Ns);\n"
        "};\n"
        "template <class T, size_t N, size_t... Ns> struct MakeIntegerSequenceImpl<IntegerSequence<T, Ns...>, T, N>\n"
        "    : MakeIntegerSequenceImpl<IntegerSequence<T, N - 1, Ns...>, T, N - 1> {};\n"
        "__global__ void store(int32_t* out) {\n"
        "  *out = MakeIntegerSequenceImpl<IntegerSequence<size_t>, size_t, 3>::count;\n"
        "}\n"
    )
    assert stored_by(ascendc.load(source)) == 3
