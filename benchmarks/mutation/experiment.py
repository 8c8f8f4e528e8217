"""Draws the mutants of a subject, and runs the suite or the baseline on them."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import baseline
from journal import Journal
from mutants import Mutant, edited_sources, sample
from overlay import write_loader
from subjects import ROOT, Subject
from suite import Suite
from switches import has_switch, switched_sources

from ascend_conformance._model.plan import Job

# An outcome depends on all of these, and on the mutated files.
_JUDGES = [
    ROOT / "conformance/ascend_conformance",
    ROOT / "simulator/ascend_sim",
    ROOT / "references/ascend_references",
    ROOT / "kernels/ascend_kernels",
    ROOT / "csrc/operators/op_host",
]
# So many cases of the unchanged kernels show which lines each job has.
_CASES_OF_A_SURVEY = 12


@dataclass(frozen=True)
class Experiment:
    subject: Subject
    count: int
    seed: int
    half: str
    out: Path
    workers: int

    def journal(self, name: str) -> Journal:
        judges = [file for folder in _JUDGES for kind in ("py", "cpp", "h") for file in folder.rglob(f"*.{kind}")]
        files = {"survey": [], "suite": judges, "baseline": [Path(baseline.__file__)]}[name]
        return Journal(self.out, name, [*self.subject.files, *files], (self.seed, self.subject.jobs))

    @functools.cached_property
    def _lines(self) -> dict[str, set[str]]:
        """The lines of each operator's kernels."""
        journal = self.journal("survey")
        suite = Suite(self.out, self.seed, _CASES_OF_A_SURVEY, self.subject.is_strict)
        left = [job for job in self.subject.jobs if job.operator not in journal.results()]
        journal.run({job.operator: functools.partial(suite.lines_of, job) for job in left}, self.workers)
        return {operator: set(lines) for operator, lines in journal.results().items()}

    def _jobs_of(self, mutant: Mutant) -> list[Job]:
        """Gives the jobs whose kernels have the mutant's line. Short kernels come first, as they are quick."""
        lines = {f"{mutant.file}:{line}" for line in mutant.lines}
        jobs = [job for job in self.subject.jobs if lines & self._lines[job.operator]]
        return sorted(jobs, key=lambda job: len(self._lines[job.operator]))

    @functools.cached_property
    def _sample(self) -> list[Mutant]:
        """Leaves out the code that no job compiles, such as that for another chip."""
        return sample(filter(self._jobs_of, self.subject.mutants()), self.count, self.seed)

    @property
    def mutants(self) -> list[Mutant]:
        return [mutant for mutant in self._sample if self.half in ("both", mutant.half(self.seed))]

    def run_suite(self, most_cases: int | None, skipped: Collection[str], shares_build: bool) -> None:
        """Runs the mutants that have no outcome yet, and the undecided ones that are not to be skipped."""
        journal = self.journal("suite")
        outcomes = journal.results()
        suite = Suite(self.out, self.seed, most_cases, self.subject.is_strict)
        switched = switched_sources(list(filter(has_switch, self._sample))) if shares_build else {}
        tasks = {}
        for mutant in self.mutants:
            known = outcomes.get(mutant.name)
            is_undecided = known and known.startswith("undecided") and known != suite.undecided
            if known is None or (is_undecided and mutant.name not in skipped):
                tasks[mutant.name] = functools.partial(suite.outcome, mutant, self._jobs_of(mutant), switched)
        journal.run(tasks, self.workers)

    def run_baseline(self, device: str) -> None:
        """Runs the mutants that have no outcome yet, if the baseline has a grid for one of their operators."""

        def loaders(jobs: list[Job], sources: dict[Path, str]) -> dict[str, str]:
            with_grid = [job for job in jobs if job.operator in baseline.GRIDS]
            return {job.operator: write_loader(job.implementation, sources, self.out) for job in with_grid}

        if (unchanged := baseline.outcome(device, loaders(self.subject.jobs, {}))) != "survived":
            raise SystemExit(f"error: the baseline must pass on the unchanged kernels, but they were {unchanged}")
        journal = self.journal("baseline")
        outcomes = journal.results()
        tasks = {}
        for mutant in self.mutants:
            if mutant.name not in outcomes and (its := loaders(self._jobs_of(mutant), edited_sources(mutant.edits))):
                tasks[mutant.name] = functools.partial(baseline.outcome, device, its)
        journal.run(tasks, self.workers)
