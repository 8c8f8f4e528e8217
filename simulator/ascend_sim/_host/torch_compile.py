"""Runs the functions of `torch.compile` without compiling them. Inductor's code generator for the NPU needs CANN."""

from collections.abc import Callable
from typing import Any

import torch

from ascend_sim._session.patches import Patches
from ascend_sim._session.session import Session


def run_compiled_code_eagerly(patches: Patches, session: Session) -> None:
    """Turns `torch.compile` off for Inductor. Other backends, such as one that counts graphs, are left alone."""

    def compile(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        if options.get("backend") in (None, "inductor") and not options.get("disable"):
            options["disable"] = True
            session.record.note_not_checked("the code that torch.compile would generate: its functions run as written")
        return original(*arguments, **options)

    patches.wrap(torch, "compile", compile)
