"""The Ascend chips that can be simulated."""

from dataclasses import dataclass

DEFAULT_SOC = "Ascend910B4"


@dataclass(frozen=True)
class Chip:
    """An Ascend chip: its cores and the size of its unified buffer."""

    name: str
    cube_cores: int

    @property
    def vector_cores(self) -> int:
        return 2 * self.cube_cores

    @property
    def unified_bytes(self) -> int:
        return (248 if self.is_950 else 192) * 1024

    @property
    def compiler_target(self) -> str:
        """Huawei's compiler does not know the 910_9363, whose cores and unified buffer are the 910_9362's."""
        return "Ascend910_9362" if self.name == "Ascend910_9363" else self.name

    @property
    def is_950(self) -> bool:
        return self.name.startswith("Ascend950")


# From CANN's platform_config files.
_NAMES_BY_CUBE_CORES = {
    4: "950PR_950z",
    8: "950DT_950x 950DT_950y",
    20: "910B3 910B4 910B4-1 910_9362 910_9363 910_9372",
    24: "910B1 910B2 910B2C 910_9381 910_9382 910_9391 910_9392",
    28: """950PR_9579 950PR_957b 950PR_957c 950PR_957d
        950DT_9571 950DT_9572 950DT_9573 950DT_9574 950DT_9575 950DT_9576 950DT_9577 950DT_9578""",
    32: """950PR_9589 950PR_958b
        950DT_9581 950DT_9582 950DT_9583 950DT_9584 950DT_9585 950DT_9586 950DT_9587 950DT_9588""",
    36: "950PR_9599 950DT_9591 950DT_9592 950DT_9595 950DT_9596 950DT_95A1 950DT_95A2",
}
_CHIPS = {
    f"ascend{name}".lower(): Chip(f"Ascend{name}", cores)
    for cores, names in _NAMES_BY_CUBE_CORES.items()
    for name in names.split()
}


def find_chip(soc: str) -> Chip:
    """Returns the chip with this name, in any case and with or without "Ascend". Raises ValueError if there is none."""
    chip = _CHIPS.get("ascend" + soc.lower().removeprefix("ascend"))
    if chip is None:
        raise ValueError(f"unknown soc {soc!r}; choose from {', '.join(sorted(c.name for c in _CHIPS.values()))}")
    return chip
