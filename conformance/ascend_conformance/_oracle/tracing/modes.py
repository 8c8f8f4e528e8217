"""A dispatch mode that keeps torch's compiler out, and does not import it."""

import contextlib
import sys
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode


class EagerMode(TorchDispatchMode):
    """By default a mode imports the compiler only to switch it off, which takes two seconds in each process."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._stance = contextlib.ExitStack()
        self._depth = 0  # A mode may enter itself again.

    def __enter__(self) -> Any:
        self._depth += 1
        if self._depth == 1 and "torch._dynamo" in sys.modules:
            self._stance.enter_context(torch.compiler.set_stance("force_eager"))
        return super().__enter__()  # type: ignore[no-untyped-call]

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)  # type: ignore[no-untyped-call]
        self._depth -= 1
        if self._depth == 0:
            self._stance.close()
