"""Times a cold quick check of a Triton attention kernel, against the first release in the same run.

It also times how soon the first error of a faulty twin is on the screen. Give it two cores, with nothing else to do.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from release import release_python

TARGET_SPEED_UP = 3
TARGET_SHARE_BEFORE_THE_FIRST_ERROR = 1 / 5
KERNELS = Path(__file__).resolve().with_name("strided_attention.py")
# This is built once for each machine, so a user's edit never makes it cold.
_BUILD_THE_DEVICE = "from ascend_sim.internal import prepare_device; prepare_device()"


@dataclass(frozen=True)
class Timing:
    seconds: float
    first_error: float | None
    exit_code: int


def time_a_check(python, function):
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"ASCEND_SIM_CACHE": folder, "TRITON_CACHE_DIR": folder, "PYTHONUNBUFFERED": "1"}
        if python == sys.executable:
            subprocess.run([python, "-c", _BUILD_THE_DEVICE], env=environment, check=True)
        command = [python, "-m", "ascend_conformance", "run", "attention", "--impl", f"{KERNELS}:{function}"]
        first_error = None
        start = time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            for line in process.stdout:
                if first_error is None and "wrong-value" in line:
                    first_error = time.perf_counter() - start
        return Timing(time.perf_counter() - start, first_error, process.returncode)


def main():
    pythons = [release_python(), sys.executable]
    old, new = (time_a_check(python, "correct") for python in pythons)
    old_faulty, new_faulty = (time_a_check(python, "faulty") for python in pythons)
    if [each.exit_code for each in (old, new, old_faulty, new_faulty)] != [0, 0, 1, 1]:
        raise SystemExit("error: the correct kernel must pass, and the faulty one must fail")

    speed_up = old.seconds / new.seconds
    share = new_faulty.first_error / old_faulty.seconds
    print(f"a correct kernel: {new.seconds:.1f} s, and {old.seconds:.1f} s in the release")
    print(f"  {speed_up:.2f} times as fast (target: {TARGET_SPEED_UP})")
    print(
        f"a faulty one: the first error after {new_faulty.first_error:.1f} s, the end after {new_faulty.seconds:.1f} s"
    )
    print(f"  {share:.2f} of the release's {old_faulty.seconds:.1f} s (target: {TARGET_SHARE_BEFORE_THE_FIRST_ERROR})")
    return int(speed_up < TARGET_SPEED_UP or share > TARGET_SHARE_BEFORE_THE_FIRST_ERROR)


if __name__ == "__main__":
    sys.exit(main())
