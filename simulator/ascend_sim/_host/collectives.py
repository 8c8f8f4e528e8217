"""Makes a process group on HCCL a gap of the simulator, and not an error of the code that asks for it."""

from collections.abc import Callable
from typing import Any

import torch

from ascend_sim._host.modules import note_gap
from ascend_sim._session.patches import Patches


def _init_process_group(init: Callable[..., Any], /, backend: object = None, *arguments: Any, **options: Any) -> Any:
    if "hccl" in str(backend).lower():
        raise note_gap("a process group on HCCL needs real cards: the simulator has one device")
    return init(backend, *arguments, **options)


def refuse_hccl(patches: Patches) -> None:
    if torch.distributed.is_available():
        patches.wrap(torch.distributed, "init_process_group", _init_process_group)
