"""Times 30,000 cases of `attention` at the quick profile's sizes on two workers, beside a quick check of it.

The target is 15 minutes. An argument gives another number of cases.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ascend_reports import read_results

_TARGET_SECONDS_FOR_A_CASE = 15 * 60 / 30_000


def timed(cases: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        command = ["run", "attention", "--impl", "ascend_kernels:attention", "--target", "sim", "--strict", "-j", "2"]
        line = [sys.executable, "-m", "ascend_conformance", *command, "--cases", str(cases), "--out", folder]
        done = subprocess.run(line, capture_output=True, text=True)
        seconds = time.monotonic() - start
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        (check,) = read_results(Path(folder, "results.json")).checks
    shared = check.cases / len(check.specialisations)
    print(f"{check.cases:,} cases pass in {seconds:.0f} s, {shared:.0f} to a specialisation")
    return seconds / check.cases


def main() -> None:
    quick, long = timed(300), timed(int(sys.argv[1]) if sys.argv[1:] else 30_000)
    share = long / _TARGET_SECONDS_FOR_A_CASE
    print(f"{quick / long:.1f} times the rate of a quick check; {share:.2f} of the time allowed")


if __name__ == "__main__":
    main()
