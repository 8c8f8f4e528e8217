"""The workers of a run, as pytest-xdist's `--tx` names them. This module does not import pytest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ascend_conformance._errors import UsageError

# Each worker finds its own number in this environment variable.
WORKER_VARIABLE = "ASCEND_CONFORMANCE_WORKER"
_MOST_WORKERS = 1024
_GATEWAYS = re.compile(r"(?:(?P<count>[1-9]\d{0,3})\*)?(?P<gateway>popen(//.*)?|(ssh|socket|vagrant_ssh)=.+)")


@dataclass
class Workers:
    """The gateway of each worker, by its number. With none, the checks run in this process."""

    gateways: dict[int, str] = field(default_factory=dict)
    cores: int = 1  # for each check that runs in this process

    @classmethod
    def parse(cls, specifications: Sequence[str]) -> "Workers":
        """Reads the values of `--tx`."""
        gateways: list[str] = []
        for text in specifications:
            match = _GATEWAYS.fullmatch(text)
            if match is None:
                raise UsageError(f"--tx {text} is not a gateway, such as 2*popen, ssh=HOST or socket=ADDRESS:PORT")
            gateways += [match["gateway"]] * int(match["count"] or 1)
        if len(gateways) > _MOST_WORKERS:
            raise UsageError(f"--tx names {len(gateways)} workers, more than the limit of {_MOST_WORKERS}")
        return cls(dict(enumerate(gateways)))

    def __len__(self) -> int:
        return len(self.gateways)
