"""Runs the quick profile, strictly, on each kernel in conformance/tests/blind and its twin, with three seeds.

Exits with 1 if a fault is missed or a twin does not pass. Arguments choose files by a part of their names.
"""

import concurrent.futures
import functools
import os
import re
import sys
from pathlib import Path

from ascend_conformance._engine.check import run_check
from ascend_conformance._model.plan import Job, KnownFailureEntry, Settings
from ascend_conformance._sandbox.processes import ForkServer
from ascend_reports import Check

_FOLDER = Path(__file__).parents[1] / "conformance/tests/blind"
_SEEDS = 1, 2, 3
_server = functools.cache(ForkServer)


def _check(path: Path, name: str, seed: int) -> Check:
    operator = re.findall(r'OPERATOR = "(\w+)"', path.read_text(encoding="utf-8"))[0]
    # These kernels check no arguments, and are not asked to.
    known = KnownFailureEntry("", ["missing-refusal"], [], "", "no checks of arguments", None)
    settings = Settings(seed=seed, strict=True, exit_first=True)
    return run_check(Job(operator, f"{path}:{name}", known=[known]), settings, _server()).check


def main() -> int:
    paths = [path for path in sorted(_FOLDER.glob("*.py")) if any(part in path.stem for part in sys.argv[1:] or [""])]
    checks: dict[str, list[Check]] = {"faulty": [], "correct": []}
    with concurrent.futures.ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runs = {(p, name): pool.map(_check, [p] * 3, [name] * 3, _SEEDS) for p in paths for name in checks}
        for (path, name), results in runs.items():
            for check in results:
                errors = [f"{finding.kind}: {finding.message}" for finding in check.findings if not finding.known]
                print(
                    f"{path.stem}:{name} {check.verdict} after {check.cases} cases {''.join(errors[:1])[:160]}",
                    flush=True,
                )
                checks[name].append(check)
    caught = sum(check.verdict == "fail" for check in checks["faulty"])
    quiet = sum(check.has_passed for check in checks["correct"])
    cases, runs_of_each = sum(check.cases for check in checks["correct"]), len(checks["faulty"])
    print(
        f"{len(paths)} faults: caught in {caught} of {runs_of_each} runs; the twins pass {quiet}, with {cases:,} cases"
    )
    return 0 if caught == quiet == runs_of_each else 1


if __name__ == "__main__":
    sys.exit(main())
