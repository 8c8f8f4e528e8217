"""All that the suite needs of pytest-xdist's private names. Each function fails loudly if its name is gone."""

import importlib.metadata
from collections.abc import Callable
from typing import Any, NoReturn

import pytest


class XdistChanged(Exception):
    """The installed pytest-xdist lacks something that the suite relies on."""


def _unsupported(problem: str) -> XdistChanged:
    version = importlib.metadata.version("pytest-xdist")
    return XdistChanged(f"pytest-xdist {version} is not supported: {problem}. Install version 3, or run with -j1")


def _require(owner: object, name: str) -> Any:
    """Reads an attribute that must exist. Assigning to one that is gone would succeed, and do nothing."""
    if not hasattr(owner, name):
        raise _unsupported(f"its {type(owner).__name__} has no `{name}`")
    return getattr(owner, name)


def _distributed_session(config: pytest.Config) -> Any:
    session = config.pluginmanager.get_plugin("dsession")
    if session is None:
        raise _unsupported("it has no plugin named `dsession`")
    return session


def forbid_copying_to_workers(config: pytest.Config) -> None:
    """Keeps xdist from copying pytest into each worker's folder. It must be called before any worker starts.

    The copy would delete what a user's own folder named `pytest` holds.
    """
    manager = _require(_distributed_session(config), "nodemanager")
    _require(manager, "roots")
    _require(manager, "rsync")

    def refuse(*arguments: object, **options: object) -> NoReturn:
        raise _unsupported("it tried to copy files into a worker's folder")

    manager.roots = []
    manager.rsync = refuse


def restart_lost_workers_only_if(config: pytest.Config, should_restart: Callable[[Any], bool]) -> None:
    """Lets `should_restart` decide for each lost worker. It gets the worker's execnet specification."""
    session = _distributed_session(config)
    restart = _require(session, "_clone_node")

    def restart_if_wanted(node: object) -> None:
        if should_restart(specification_of(node)):
            restart(node)

    session._clone_node = restart_if_wanted


def specification_of(node: object) -> Any:
    """Gives the execnet specification that a worker was started with."""
    return _require(_require(node, "gateway"), "spec")
