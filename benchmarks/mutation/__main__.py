"""Measures the share of mutants that the suite kills, beside a conventional test on the same mutants.

    python benchmarks/mutation suite               # on the simulator
    python benchmarks/mutation baseline cuda       # or npu
    python benchmarks/mutation table

Outcomes are appended to files in --out, so a run that is started again goes on where it stopped.
"""

import concurrent.futures
import functools
import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from mutants import KERNELS, OPERATORS, Mutant, sample, write_loader
from table import print_table

_BASELINE, _BASELINE_SECONDS = Path(__file__).resolve().with_name("baseline.py"), 120
_SUITE = [KERNELS.parents[2] / each for each in ("conformance/ascend_conformance", "simulator/ascend_sim")]
_USED = sorted({operator for operators in OPERATORS.values() for operator in operators})


@dataclass(frozen=True)
class _Run:
    mutants: list[Mutant]
    out: Path
    seed: int
    workers: int

    def journal(self, name: str) -> Path:
        """Outcomes hold only for the code and the seed that gave them."""
        judges = [_BASELINE] if name == "baseline" else [path for each in _SUITE for path in each.rglob("*.py")]
        sources = b"".join(path.read_bytes() for path in sorted([*KERNELS.rglob("*.py"), *judges]))
        return self.out / f"{name}-{hashlib.sha256(sources).hexdigest()[:8]}-{self.seed}.jsonl"

    def outcomes(self, name: str) -> dict[str, Any]:
        path = self.journal(name)
        lines = path.read_text().splitlines() if path.exists() else []
        return dict(json.loads(line) for line in lines if line.endswith(("]]", '"]')))

    def finish(self, name: str, tasks: Mapping[str, Callable[[], Any]]) -> dict[str, Any]:
        done = self.outcomes(name)
        self.out.mkdir(parents=True, exist_ok=True)
        with concurrent.futures.ProcessPoolExecutor(self.workers) as pool, self.journal(name).open("a") as journal:
            futures = {pool.submit(task): key for key, task in tasks.items() if key not in done}
            try:
                for future in concurrent.futures.as_completed(futures):
                    done[key := futures[future]] = future.result()
                    print(f"\n{json.dumps([key, done[key]])}", end="", file=journal, flush=True)
                    print(f"{len(done.keys() & tasks.keys())}/{len(tasks)} {key} {str(done[key])[:100]}", flush=True)
            finally:
                pool.shutdown(cancel_futures=True)
        return done


@click.group(help=__doc__)
@click.option("--count", default=540, show_default=True)
@click.option("--seed", default=0, help="Chooses the mutants, their halves and the suite's cases.")
@click.option("--half", type=click.Choice(["tuning", "reported", "both"]), default="both")
@click.option("--out", type=click.Path(path_type=Path), default="build/mutation", show_default=True)
@click.option("-j", "workers", default=len(os.sched_getaffinity(0)))
@click.pass_context
def main(context: click.Context, count: int, seed: int, half: str, out: Path, workers: int) -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    mutants = [mutant for mutant in sample(count, seed) if half in ("both", mutant.half(seed))]
    context.obj = _Run(mutants, out.absolute(), seed, workers)


@main.command("suite")
@click.pass_obj
def run_suite(run: _Run) -> None:
    import suite

    unreached = run.finish(
        "control", {each: functools.partial(suite.control, each, run.out, run.seed) for each in _USED}
    )
    tasks = {}
    for mutant in run.mutants:
        reaching = [each for each in OPERATORS[mutant.file] if f"{mutant.file}:{mutant.line}" not in unreached[each]]
        tasks[mutant.name] = functools.partial(suite.outcome, mutant, reaching, run.out, run.seed)
    run.finish("suite", tasks)
    print_table(run.mutants, run.seed, run.outcomes("suite"), run.outcomes("baseline"))


def _baseline(mutant: Mutant | None, operators: list[str], folder: Path, device: str) -> str:
    loader = write_loader(mutant, folder / f"baseline-{operators[0]}")
    command = [sys.executable, str(_BASELINE), device, str(loader), *operators]
    try:
        done = subprocess.run(
            command, capture_output=True, errors="replace", timeout=_BASELINE_SECONDS * len(operators)
        )
    except subprocess.TimeoutExpired:
        return "killed: hang"
    if done.returncode and mutant is None:
        raise SystemExit(f"error: the baseline must pass on the unchanged {operators[0]}:\n{done.stderr[-2000:]}")
    errors = [line for line in done.stderr.splitlines() if "Error" in line.partition(":")[0]]
    return f"killed: {errors[-1][:100] if errors else done.returncode}" if done.returncode else "survived"


@main.command("baseline")
@click.argument("device", type=click.Choice(["cuda", "npu"]))
@click.pass_obj
def run_baseline(run: _Run, device: str) -> None:
    run.finish("baseline", {each: functools.partial(_baseline, None, [each], run.out, device) for each in _USED})
    run.finish(
        "baseline", {m.name: functools.partial(_baseline, m, OPERATORS[m.file], run.out, device) for m in run.mutants}
    )


@main.command("table")
@click.pass_obj
def show_table(run: _Run) -> None:
    print_table(run.mutants, run.seed, run.outcomes("suite"), run.outcomes("baseline"))


if __name__ == "__main__":
    main()
