"""Follows the tutorials: makes their edits, runs their commands, and expects the output that they show."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from ascend_sim import SetupError
from ascend_sim.internal import require_compiler

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples/tutorial"
BLOCKS = {
    language: re.findall(r"```(\w+)\n(.*?)```", (ROOT / f"docs/tutorial-{language}.md").read_text("utf-8"), re.DOTALL)
    for language in ("triton", "ascend-c")
}


def steps():
    """Gives each command with its output, and the edits that come before it."""
    for language, blocks in BLOCKS.items():
        commands = [position for position, (kind, _) in enumerate(blocks) if kind == "console"]
        for number, position in enumerate(commands, 1):
            edits = [text for kind, text in blocks[:position] if kind == "diff"]
            yield pytest.param(language, edits, blocks[position][1], id=f"{language}-{number}")


def apply(diff, folder):
    """Makes an edit in the one file that has its old lines."""
    old, new = ("".join(line[1:] for line in diff.splitlines(True) if line[0] in (" ", sign)) for sign in "-+")
    (file,) = (path for path in folder.glob("*.*") if old in path.read_text(encoding="utf-8"))
    file.write_text(file.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


def pattern_of(shown):
    """Lets `…` stand for any text. Line breaks and the names of stored cases may differ too."""
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("…"))
    return re.sub(r"[0-9a-f]{10}(?=\\\.json)", "[0-9a-f]+", pattern)


@pytest.mark.parametrize("language", BLOCKS)
def test_the_code_that_it_shows_is_that_of_the_example(language):
    sources = "".join(path.read_text(encoding="utf-8") for path in EXAMPLES.glob("*.*"))
    shown = [text for kind, text in BLOCKS[language] if kind in ("py", "cpp")]
    assert shown
    assert [text for text in shown if text not in sources] == []


@pytest.mark.parametrize(("language", "edits", "console"), list(steps()))
@pytest.mark.sweep(sample="triton-3|ascend-c-2")
def test_a_step_prints_what_it_shows(command, tmp_path, language, edits, console):
    if language == "ascend-c":
        try:
            require_compiler()
        except SetupError as error:
            pytest.skip(str(error))
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    for edit in edits:
        apply(edit, tmp_path)
    typed, _, shown = console.partition("\n")
    done = command(*shlex.split(typed.removeprefix("$ ascend-conformance")))
    assert re.match(pattern_of(shown), " ".join(done.stdout.split())), done.stdout + done.stderr
    assert done.returncode == (0 if shown.startswith("pass") else 1)
