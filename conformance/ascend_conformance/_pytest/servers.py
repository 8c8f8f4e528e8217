"""The fork server of a pytest session or worker."""

import os

import pytest

from ascend_conformance._environment import visible_cards
from ascend_conformance._sandbox.processes import ForkServer

WORKER_VARIABLE = "ASCEND_CONFORMANCE_WORKER"
_SERVER = pytest.StashKey[ForkServer]()


def server_of(config: pytest.Config, target: str) -> ForkServer:
    """One for each worker, which on an NPU has a card of its own."""
    if _SERVER not in config.stash:
        number = os.environ.get(WORKER_VARIABLE) or getattr(config, "workerinput", {}).get("workerid", "gw0")[2:]
        cards = visible_cards() if target == "npu" else []
        config.stash[_SERVER] = ForkServer(cards[int(number) % len(cards)] if cards else None)
        config.add_cleanup(config.stash[_SERVER].close)
    return config.stash[_SERVER]
