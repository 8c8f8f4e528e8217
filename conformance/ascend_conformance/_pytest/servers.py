"""The fork server of a pytest session or worker."""

import os

import pytest

from ascend_conformance._engine.runs import open_server
from ascend_conformance._pytest.gateways import WORKER_VARIABLE
from ascend_conformance._sandbox.processes import ForkServer

_SERVER = pytest.StashKey[ForkServer]()


def server_of(config: pytest.Config, target: str) -> ForkServer:
    """Gives this process's fork server. It starts on first use, and ends with the session."""
    if _SERVER not in config.stash:
        config.stash[_SERVER] = open_server(target, _worker_number(config))
        config.add_cleanup(config.stash[_SERVER].close)
    return config.stash[_SERVER]


def _worker_number(config: pytest.Config) -> int:
    if number := os.environ.get(WORKER_VARIABLE):
        return int(number)
    # xdist calls the workers of a user's own session gw0, gw1 and so on.
    name = getattr(config, "workerinput", {}).get("workerid", "gw0")
    return int(name.removeprefix("gw"))
