"""Gives the running simulation to the modules that it is built from, which cannot import it when they load."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ascend_sim._simulation import Simulation


def active_simulation() -> "Simulation":
    from ascend_sim._simulation import Simulation

    assert Simulation.active is not None
    return Simulation.active
