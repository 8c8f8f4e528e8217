"""The kernels that are mutated, and the checks that run them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ascendc_mutants import ascendc_mutants
from mutants import Mutant
from triton_mutants import triton_mutants

from ascend_conformance._model.plan import Job
from ascend_conformance._naming import builtin_ascend_c_kernel, builtin_kernel
from ascend_conformance._operators import OPERATORS
from ascend_kernels import ascendc

ROOT = Path(__file__).resolve().parents[2]
_TRITON = ROOT / "kernels/ascend_kernels/_triton"
_ASCEND_C = ROOT / "csrc/operators/op_kernel"


@dataclass(frozen=True)
class Subject:
    """Source files in one language, and the jobs that check them."""

    folder: Path
    files: list[Path]
    jobs: list[Job]
    is_strict: bool = True  # other people's kernels get true warnings, so only an error kills their mutants

    def mutants(self) -> Iterator[Mutant]:
        if self.files[0].suffix == ".py":
            return triton_mutants(self.folder, self.files)
        return ascendc_mutants(self.files)


def own_kernels(language: str, operators: Sequence[str]) -> Subject:
    """Gives the project's kernels for these operators, or else all that it has in the language."""
    if language == "ascendc":
        jobs = [Job(name, builtin_ascend_c_kernel(name)) for name in operators or ascendc.__all__]
        return Subject(_ASCEND_C, sorted([*_ASCEND_C.glob("*.h"), *_ASCEND_C.glob("*.cpp")]), jobs)
    names = operators or [name for name, operator in OPERATORS.items() if not operator.details.runs_on_host]
    return Subject(_TRITON, sorted(_TRITON.rglob("*.py")), [Job(name, builtin_kernel(name)) for name in names])
