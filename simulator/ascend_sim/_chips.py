"""The Ascend chips that can be simulated."""

from dataclasses import dataclass

DEFAULT_SOC = "Ascend910B4"
MAX_PROGRAMS = 65_535


@dataclass(frozen=True)
class Chip:
    name: str
    cube_cores: int

    @property
    def vector_cores(self) -> int:
        return 2 * self.cube_cores

    @property
    def unified_bytes(self) -> int:
        return (248 if self.is_950 else 192) * 1024

    @property
    def is_950(self) -> bool:
        return self.name.startswith("Ascend950")


_CUBE_CORES = {
    24: ["910B1", "910B2", "910_9381", "910_9382", "910_9391", "910_9392"],
    20: ["910B3", "910B4", "910_9362", "910_9372"],
    28: ["950PR_9579"],
    32: ["950PR_9589"],
    36: ["950PR_9599"],
}
_CHIPS = {
    f"ascend{name}".lower(): Chip(f"Ascend{name}", cores) for cores, names in _CUBE_CORES.items() for name in names
}


def find_chip(soc: str) -> Chip:
    chip = _CHIPS.get("ascend" + soc.lower().removeprefix("ascend"))
    if chip is None:
        raise ValueError(f"unknown soc {soc!r}; choose from {', '.join(sorted(c.name for c in _CHIPS.values()))}")
    return chip
