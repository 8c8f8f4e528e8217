import re
import runpy
from pathlib import Path

import msgspec
import pytest

from ascend_reports import Check, Finding, Results

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_its_python_runs_and_checks_itself(page, tmp_path):
    for code in blocks(page, "python"):
        assert "assert " in code
        (tmp_path / "example.py").write_text(code, encoding="utf-8")
        runpy.run_path(str(tmp_path / "example.py"))


@pytest.mark.parametrize("page", PAGES)
def test_its_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", PAGES[page].read_text(encoding="utf-8")):
        text = (PAGES[page].parent / (file or page)).read_text(encoding="utf-8")
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in text.lower()


def test_the_stored_case_replays(command, tmp_path):
    (tmp_path / "case.json").write_text(blocks("formats.md", "json")[0])
    assert command("replay", "case.json").returncode == 0


def test_every_field_of_the_results_is_listed():
    text = PAGES["formats.md"].read_text(encoding="utf-8")
    fields = (field.name for struct in (Results, Check, Finding) for field in msgspec.structs.fields(struct))
    assert [name for name in fields if f"`{name}`" not in text] == []
