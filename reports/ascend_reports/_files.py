"""Writes a run's folder of reports."""

import os
from pathlib import Path

import msgspec

from ascend_reports._html import render_html
from ascend_reports._junit import render_junit
from ascend_reports._markdown import render_markdown
from ascend_reports._results import Results


def replace_file(path: Path, content: str | bytes) -> None:
    """Writes a file so that a reader sees the old one or the new one, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def as_json(data: object) -> str:
    """Encodes data in the JSON style of results and cases."""
    return msgspec.json.format(msgspec.json.encode(data), indent=1).decode() + "\n"


def write_pages(results: Results, folder: Path) -> Path:
    """Writes every report but `results.json`, and gives the path of `index.html`."""
    replace_file(folder / "index.html", render_html(results))
    replace_file(folder / "junit.xml", render_junit(results))
    replace_file(folder / "summary.md", render_markdown(results))
    return folder / "index.html"


def write_reports(results: Results, folder: str | os.PathLike[str]) -> Path:
    """Writes `results.json`, `junit.xml`, `summary.md` and `index.html`, and gives the path of the last."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    replace_file(folder / "results.json", as_json(results))
    return write_pages(results, folder)
