"""Puts many mutants into one Ascend C source, each behind a switch. They then share one build."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mutants import Edit, Mutant, edited_sources


def has_switch(mutant: Mutant) -> bool:
    return all(edit.form != "fixed" for edit in mutant.edits)


def switched_sources(mutants: Sequence[Mutant]) -> dict[Path, str]:
    """Gives the new text of each file. It acts as the old one, until switch.h finds a mutant's name."""
    choices: dict[Edit, list[tuple[str, str]]] = defaultdict(list)
    for mutant in mutants:
        for edit in mutant.edits:
            choices[replace(edit, text="")].append((f"is_mutant(0x{mutant.name})", edit.text))
    edits = []
    for place, alternatives in choices.items():
        original = place.file.read_text(encoding="utf-8")[place.start : place.end]
        if place.form == "value":
            text = "".join(f"{switch} ? ({value}) : " for switch, value in alternatives)
            text = f"({text}({original}))"
        else:
            text = "".join(f"if ({switch}) {{ {statement} }} else " for switch, statement in alternatives)
            text = f"{{ {text}{{ {original} }} }}"
        edits.append(replace(place, text=text))
    return edited_sources(edits)
