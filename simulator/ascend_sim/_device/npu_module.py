"""This is `torch.npu`: the device, its generator, its streams and its graphs.

It stays after a simulation, since torch needs it for the tensors that are left. The device then counts as absent.
"""

import contextlib
from collections.abc import Iterable

import torch

from ascend_sim._device.autocast import amp as amp
from ascend_sim._device.autocast import supported_dtypes
from ascend_sim._device.graphs import NPUGraph as NPUGraph
from ascend_sim._device.graphs import graph as graph
from ascend_sim._device.graphs import graph_pool_handle as graph_pool_handle
from ascend_sim._device.graphs import is_current_stream_capturing as is_current_stream_capturing
from ascend_sim._device.graphs import note_host_wait as _note_host_wait
from ascend_sim._device.streams import Event as Event
from ascend_sim._device.streams import Stream as Stream
from ascend_sim._device.streams import current_stream as current_stream
from ascend_sim._device.streams import default_stream as default_stream
from ascend_sim._device.streams import set_stream as set_stream
from ascend_sim._device.streams import stream as stream

ExternalEvent = Event
get_amp_supported_dtype = supported_dtypes
_is_simulating = False
# One for each device. It is set when the device starts.
default_generators: tuple[torch.Generator, ...] = ()


def is_available() -> bool:
    return _is_simulating


def is_initialized() -> bool:
    return _is_simulating


def init() -> None:
    """The device needs no start."""


_lazy_init = init


def _is_in_bad_fork() -> bool:
    """Unlike a real device, this one works in a forked process."""
    return False


def device_count() -> int:
    return int(_is_simulating)


def current_device() -> int:
    return 0


def set_device(device: object) -> None:
    """There is one device, which answers to every index."""


class device(contextlib.nullcontext[None]):
    """Makes a device the current one for a `with` block."""

    def __init__(self, device: object) -> None:
        super().__init__()


device_of = device


def synchronize(device: object = None) -> None:
    _note_host_wait("torch.npu.synchronize")


def manual_seed(seed: int) -> None:
    default_generators[0].manual_seed(int(seed))


def seed() -> None:
    default_generators[0].seed()


manual_seed_all = manual_seed
seed_all = seed


def initial_seed() -> int:
    return default_generators[0].initial_seed()


def get_rng_state(device: object = "npu") -> torch.Tensor:
    return default_generators[0].get_state()


def set_rng_state(new_state: torch.Tensor, device: object = "npu") -> None:
    default_generators[0].set_state(new_state)


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state()]


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for state in new_states:
        set_rng_state(state)
