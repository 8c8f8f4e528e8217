import inspect
import itertools
import runpy
import textwrap

import pytest
import torch

import ascend_sim

_HEADER = "import triton\nimport triton.language as tl\n"


@pytest.fixture
def known():
    """Functions of a finding. The `simulation` goes on past an error for which one of them returns True."""
    return []


@pytest.fixture
def simulation(request, known):
    """Has no budget for compiling, so that only each kernel's largest blocks are compiled."""
    options = ascend_sim.Options(compile_seconds=0, compile_kernels="values_only" not in request.fixturenames)
    with ascend_sim.Simulation(options, is_known=lambda finding: any(test(finding) for test in known)) as running:
        yield running


@pytest.fixture
def values_only(simulation):
    """A simulation that compiles nothing, for tests in which planning on-chip memory would only take time."""
    return simulation


@pytest.fixture
def module_from(tmp_path):
    numbers = itertools.count()

    def load(source, name=None):
        path = tmp_path / (name or f"kernels_{next(numbers)}.py")
        path.write_text(_HEADER + textwrap.dedent(source))
        return runpy.run_path(str(path))

    return load


def _offsets(shape):
    strides = torch.empty(shape, device="meta").stride()
    axes = (["None"] * axis + [":"] + ["None"] * (len(shape) - axis - 1) for axis in range(len(shape)))
    return " + ".join(f"tl.arange(0, {n})[{', '.join(i)}] * {s}" for n, i, s in zip(shape, axes, strides)) or "0"


@pytest.fixture
def evaluate(values_only, module_from):
    """Runs a Triton expression of blocks named as the keywords are, into a tensor like `like`."""

    def run(expression, like, preamble="", **inputs):
        loads = "".join(f"    {name} = tl.load({name}_at + {_offsets(x.shape)})\n" for name, x in inputs.items())
        parameters = ", ".join(f"{name}_at" for name in ["out", *inputs])
        store = f"    tl.store(out_at + {_offsets(like.shape)}, {expression})\n"
        module = module_from(f"{textwrap.dedent(preamble)}\n@triton.jit\ndef kernel({parameters}):\n{loads}{store}")
        out = torch.empty(like.shape, dtype=like.dtype)
        module["kernel"][(1,)](out, *(x.contiguous() for x in inputs.values()))
        return out

    return run


@pytest.fixture
def line_of():
    """The location of the line in a kernel that holds some text."""

    def find(kernel, text):
        lines, first = inspect.getsourcelines(kernel.fn)
        (offset,) = (number for number, line in enumerate(lines) if text in line)
        return kernel.fn.__code__.co_filename, first + offset

    return find


@pytest.fixture
def fault():
    """Launches a kernel that must trip a check of the given kind, and gives the finding."""

    def expect(kind, launch, *arguments, **options):
        with pytest.raises(ascend_sim.KernelFault) as caught:
            launch(*arguments, **options)
        assert caught.value.finding.kind == kind, caught.value
        return caught.value.finding

    return expect
