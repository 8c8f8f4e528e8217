"""Prints kills by family, and each survivor with its reason from survivors.toml."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from mutants import Mutant


class Reason(msgspec.Struct, forbid_unknown_fields=True):
    mutants: list[str]
    equivalent: bool  # no valid input can tell it from the original, by the argument in `why`
    why: str


def read_reasons(file: Path) -> dict[str, Reason]:
    stored = msgspec.toml.decode(file.read_bytes(), type=dict[str, list[Reason]])
    return {name: reason for reason in stored.get("survivors", []) for name in reason.mutants}


def _kills(mutants: Sequence[Mutant], outcomes: Mapping[str, str]) -> str:
    if not mutants or any(mutant.name not in outcomes for mutant in mutants):
        return "not run"
    killed = sum(outcomes[mutant.name].startswith("killed") for mutant in mutants)
    return f"{killed} ({killed / len(mutants):.1%})"


def print_table(
    mutants: Sequence[Mutant],
    seed: int,
    reasons: Mapping[str, Reason],
    suite: Mapping[str, str],
    baseline: Mapping[str, str],
) -> None:
    """An undecided mutant counts as one that survives."""
    for half in sorted({mutant.half(seed) for mutant in mutants}, reverse=True):
        own = [mutant for mutant in mutants if mutant.half(seed) == half]
        valid = [mutant for mutant in own if suite.get(mutant.name) != "invalid"]
        survivors = [mutant for mutant in valid if suite.get(mutant.name, "").startswith(("survived", "undecided"))]
        equivalent = [mutant for mutant in survivors if mutant.name in reasons and reasons[mutant.name].equivalent]
        real = [mutant for mutant in valid if mutant not in equivalent]
        print(f"\nThe {half} half: {len(own)} mutants, less {len(own) - len(valid)} that do not compile", end="")
        print(f" and {len(equivalent)} that are equivalent\n{'':26}{'mutants':>8}{'suite':>15}{'baseline':>15}")
        for family in [*sorted({mutant.family for mutant in real}), "all"]:
            group = [mutant for mutant in real if family in ("all", mutant.family)]
            print(f"{family:26}{len(group):8}{_kills(group, suite):>15}{_kills(group, baseline):>15}")
        for mutant in survivors:
            label = "equivalent" if mutant in equivalent else "SURVIVED"
            print(f"{label} {mutant}\n    {suite[mutant.name]}")
            if mutant.name in reasons:
                print(f"    {reasons[mutant.name].why}")
            if mutant in equivalent and baseline.get(mutant.name, "").startswith("killed"):
                print(f"    but the baseline {baseline[mutant.name]}")
