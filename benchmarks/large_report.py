"""Times `report` and `diff` on 10,000 checks, copied from those of the given results file, beside `json.loads`."""

import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

_CHECKS = 10_000


def timed(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def command(*arguments: object) -> None:
    done = subprocess.run([sys.executable, "-m", "ascend_conformance", *map(str, arguments)], capture_output=True)
    if done.stderr:
        sys.exit(done.stderr.decode())


def main(source: str) -> None:
    results = json.loads(Path(source).read_bytes())
    copies = zip(range(_CHECKS), itertools.cycle(results["checks"]))
    results["checks"] = [check | {"implementation": f"kernel_{number}.py:run"} for number, check in copies]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "results.json")).write_text(json.dumps(results))
        baseline = timed(lambda: json.loads(path.read_bytes()))
        for name, seconds in (
            ("report", timed(lambda: command("report", path))),
            ("diff", timed(lambda: command("diff", path, path))),
        ):
            print(f"{name}: {seconds:.1f} s, {seconds / baseline:.1f} times json.loads")
        print(", ".join(f"{file.name} {file.stat().st_size / 2**20:.1f} MB" for file in Path(folder).glob("*.*")))


if __name__ == "__main__":
    main(*sys.argv[1:])
