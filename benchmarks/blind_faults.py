"""Runs the quick profile, strictly, on the faults in conformance/tests/blind and on their correct twins.

Exits with 1 if a fault is missed or a twin does not pass. A twin that several faults share runs once for each seed.
Huawei's compiler is left out, so that a kernel that does not fit the chip cannot count as a caught fault.
"""

import argparse
import concurrent.futures
import functools
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from ascend_conformance._engine.check import run_check
from ascend_conformance._model.plan import Job, KnownFailureEntry, Settings
from ascend_conformance._sandbox.processes import ForkServer
from ascend_reports import Check

_FOLDER = Path(__file__).parents[1] / "conformance/tests/blind"
_server = functools.cache(ForkServer)


@dataclass(frozen=True)
class _Subject:
    """One implementation to check: the function `name` in the file at `path`."""

    operator: str
    path: Path
    name: str

    @property
    def is_faulty(self) -> bool:
        return self.name == "faulty"


def _subjects_of(path: Path) -> list[_Subject]:
    """Returns the fault in a file and its twins, which are beside it or in its operator's shared file."""
    operator = re.findall(r'OPERATOR = "(\w+)"', path.read_text(encoding="utf-8"))[0]
    shared = path.with_name(f"_{operator}.py")
    twins = [(shared, "in_triton"), (shared, "in_torch")] if shared.exists() else [(path, "correct")]
    return [_Subject(operator, file, name) for file, name in [(path, "faulty"), *twins]]


def _choose(arguments: argparse.Namespace) -> list[_Subject]:
    paths = sorted(_FOLDER.rglob("[!_]*.py"))
    if arguments.names:
        paths = [path for path in paths if any(part in path.stem for part in arguments.names)]
    subjects = list(dict.fromkeys(subject for path in paths for subject in _subjects_of(path)))
    if arguments.operator:
        subjects = [subject for subject in subjects if subject.operator in arguments.operator]
    if arguments.only:
        subjects = [subject for subject in subjects if subject.is_faulty == (arguments.only == "faults")]
    return subjects


def _check(subject: _Subject, seed: int, cases: int, target: str) -> Check:
    # These kernels check no arguments. In torch's own kernels, the last bit depends on the batch.
    excused = ["missing-refusal", "unstable-bits"] if subject.name == "in_torch" else ["missing-refusal"]
    known = KnownFailureEntry("", excused, [], "", "true warnings", None)
    settings = Settings(target=target, seed=seed, cases=cases, strict=True, exit_first=True, compiles=False)
    job = Job(subject.operator, f"{subject.path}:{subject.name}", known=[known])
    return run_check(job, settings, _server()).check


def _describe(subject: _Subject, seed: int, check: Check) -> str:
    findings = [finding for finding in check.findings if not finding.known]
    outcome = f"{subject.path.stem}:{subject.name} seed {seed} {check.verdict} after {check.cases} cases"
    if not findings:
        return f"{outcome}: {check.reason}" if check.reason else outcome
    kinds = ", ".join(sorted({finding.kind for finding in findings}))
    return f"{outcome} {kinds}: {findings[0].message[:160]}"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the names of the faults' files")
    parser.add_argument("--operator", nargs="+", help="whole names of operators")
    parser.add_argument("--only", choices=["faults", "correct"])
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--target", choices=["sim", "cuda", "npu"], default="sim")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("-j", "--processes", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--list", action="store_true", help="name the chosen implementations, and run nothing")
    return parser


def main() -> int:
    parser = _parser()
    arguments = parser.parse_args()
    subjects = _choose(arguments)
    if unknown := set(arguments.operator or []) - {subject.operator for subject in subjects}:
        parser.error(f"no chosen file is for {', '.join(sorted(unknown))}")
    if not subjects:
        parser.error(f"no file in {_FOLDER} has such a name")
    if arguments.list:
        for subject in subjects:
            print(f"{subject.operator} {subject.path}:{subject.name}")
        return 0

    faults: list[Check] = []
    twins: list[Check] = []
    with concurrent.futures.ProcessPoolExecutor(arguments.processes) as pool:
        runs = {
            (subject, seed): pool.submit(_check, subject, seed, arguments.cases, arguments.target)
            for subject in subjects
            for seed in arguments.seeds
        }
        for (subject, seed), run in runs.items():
            check = run.result()
            print(_describe(subject, seed, check), flush=True)
            (faults if subject.is_faulty else twins).append(check)

    caught = sum(check.verdict == "fail" for check in faults)
    quiet = sum(check.has_passed for check in twins)
    if faults:
        print(f"The faults are caught in {caught} of {len(faults)} runs.")
    if twins:
        print(f"The twins pass {quiet} of {len(twins)} runs, with {sum(check.cases for check in twins):,} cases.")
    return 0 if caught == len(faults) and quiet == len(twins) else 1


if __name__ == "__main__":
    sys.exit(main())
