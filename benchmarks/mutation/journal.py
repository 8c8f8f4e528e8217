"""Runs tasks in parallel and keeps their results, so that a run that is started again goes on where it stopped."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any


class Journal:
    """The results of one kind of task. They hold only for the files and the settings that gave them."""

    def __init__(self, folder: Path, name: str, files: Iterable[Path], settings: object) -> None:
        digest = hashlib.sha256(repr(settings).encode())
        for file in sorted(files):
            digest.update(file.read_bytes())
        self._path = folder / f"{name}-{digest.hexdigest()[:8]}.jsonl"

    def results(self) -> dict[str, Any]:
        lines = self._path.read_text().splitlines() if self._path.exists() else []
        # A run that was killed may have left half a line.
        return dict(json.loads(line) for line in lines if line.endswith(("]]", '"]')))

    def run(self, tasks: Mapping[str, Callable[[], Any]], workers: int) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with ProcessPoolExecutor(workers) as pool, self._path.open("a") as file:
            keys = {pool.submit(task): key for key, task in tasks.items()}
            try:
                for number, future in enumerate(as_completed(keys), 1):
                    print(f"\n{json.dumps([keys[future], future.result()])}", end="", file=file, flush=True)
                    print(f"{number}/{len(tasks)} {keys[future]} {str(future.result())[:100]}", flush=True)
            finally:
                pool.shutdown(cancel_futures=True)
