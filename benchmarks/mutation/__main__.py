"""Measures the share of mutants that the suite kills, beside a conventional test on the same mutants.

\b
    python benchmarks/mutation suite                        # our Triton kernels, on the simulator
    python benchmarks/mutation --language ascendc suite
    python benchmarks/mutation --file kernel.h --operator rope --impl adapter.py:rope suite
    python benchmarks/mutation baseline cuda                # or npu
    python benchmarks/mutation table

Outcomes are appended to files in --out, so a run that is started again goes on where it stopped.
"""

import os
from dataclasses import dataclass
from pathlib import Path

import click
from experiment import Experiment
from subjects import Subject, own_kernels
from table import Reason, print_table, read_reasons

from ascend_conformance._model.plan import Job
from ascend_conformance._operators import OPERATORS

_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)


@dataclass(frozen=True)
class _Run:
    experiment: Experiment
    reasons: dict[str, Reason]

    def print_table(self) -> None:
        experiment = self.experiment
        suite = experiment.journal("suite").results()
        print_table(experiment.mutants, experiment.seed, self.reasons, suite, experiment.journal("baseline").results())


def _other_kernel(files: list[Path], operators: list[str], implementation: str | None, only: list[str]) -> Subject:
    if not files or len(operators) != 1 or implementation is None:
        raise click.UsageError("a kernel that is given by its path needs --file, --impl and one --operator")
    if len({file.suffix == ".py" for file in files}) > 1:
        raise click.UsageError("the files must be all Triton or all Ascend C")
    source, _, name = implementation.rpartition(":")
    if source.endswith(".py"):
        implementation = f"{Path(source).resolve()}:{name}"
    folder = Path(os.path.commonpath([file.parent for file in files]))
    return Subject(folder, files, [Job(operators[0], implementation, only)], is_strict=False)


@click.group(help=__doc__)
@click.option("--language", type=click.Choice(["triton", "ascendc"]), default="triton", help="Of our own kernels.")
@click.option("--operator", "operators", type=click.Choice(list(OPERATORS)), multiple=True, metavar="NAME")
@click.option("--file", "files", type=_FILE, multiple=True, help="Mutates this file, in place of our own kernels.")
@click.option("--impl", "implementation", help="The function that launches the kernels of --file.")
@click.option("--only", multiple=True, help="The domain of --impl.")
@click.option("--survivors", type=_FILE, default=Path(__file__).with_name("survivors.toml"), help="Has the reasons.")
@click.option("--count", default=600, show_default=True)
@click.option("--seed", default=2, help="Chooses the mutants, their halves and the suite's cases.")
@click.option("--half", type=click.Choice(["tuning", "reported", "both"]), default="both")
@click.option("--out", type=click.Path(path_type=Path), default="build/mutation", show_default=True)
@click.option("-j", "workers", default=len(os.sched_getaffinity(0)))
@click.pass_context
def main(
    context: click.Context,
    language: str,
    operators: list[str],
    files: list[Path],
    implementation: str | None,
    only: list[str],
    survivors: Path,
    count: int,
    seed: int,
    half: str,
    out: Path,
    workers: int,
) -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if files or implementation or only:
        subject = _other_kernel(list(files), operators, implementation, list(only))
    else:
        subject = own_kernels(language, operators)
    context.obj = _Run(Experiment(subject, count, seed, half, out.absolute(), workers), read_reasons(survivors))


@main.command("suite")
@click.option(
    "--most-cases", type=click.IntRange(1), help="Leaves a mutant undecided after so many cases of each check."
)
@click.option("--skip-equivalent", is_flag=True, help="Goes no further with undecided mutants that are equivalent.")
@click.option("--alone", is_flag=True, help="Compiles each Ascend C mutant on its own, which is much slower.")
@click.pass_obj
def run_suite(run: _Run, most_cases: int | None, skip_equivalent: bool, alone: bool) -> None:
    skipped = [name for name, reason in run.reasons.items() if reason.equivalent and skip_equivalent]
    run.experiment.run_suite(most_cases, skipped, shares_build=not alone)
    run.print_table()


@main.command("baseline")
@click.argument("device", type=click.Choice(["cuda", "npu"]))
@click.pass_obj
def run_baseline(run: _Run, device: str) -> None:
    run.experiment.run_baseline(device)


@main.command("table")
@click.pass_obj
def show_table(run: _Run) -> None:
    run.print_table()


if __name__ == "__main__":
    main()
