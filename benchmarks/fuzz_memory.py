"""Runs `ascend-conformance fuzz` with these arguments, and compares its memory late in the run with that early in it.

Checks take turns and differ in size, so each half of the run should hold a whole round: use --time 20m or more.
"""

import contextlib
import statistics
import subprocess
import sys
import time

import psutil


def megabytes(processes: list[psutil.Process]) -> float:
    """Pages that processes share are counted once."""
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 2**20


def main() -> int:
    fuzzer = subprocess.Popen([sys.executable, "-m", "ascend_conformance", "fuzz", *sys.argv[1:]])
    front, samples = psutil.Process(fuzzer.pid), []
    while fuzzer.poll() is None:
        with contextlib.suppress(psutil.Error):
            samples.append((megabytes([front, *front.children(recursive=True)]), front.memory_info().rss / 2**20))
        time.sleep(2)
    halves = samples[: len(samples) // 2], samples[len(samples) // 2 :]
    for column, name in enumerate(("all processes", "the one that lasts the whole run")):
        for label, measure in (("median", statistics.median), ("peak", max)):
            early, late = (measure(sample[column] for sample in half) for half in halves)
            print(f"{name}, {label}: {early:.0f} MB in the first half, and {late / early:.2f} times that in the second")
    return fuzzer.returncode


if __name__ == "__main__":
    sys.exit(main())
