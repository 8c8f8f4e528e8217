"""What to load and what was loaded, as plain data."""

from typing import Literal

from msgspec import Struct

from ascend_conformance._declaration.plain_schema import PlainSchema
from ascend_conformance._model.plan import Settings


class Setup(Struct, frozen=True):
    """What to load."""

    operator: str
    declaration: str | None
    implementation: str
    settings: Settings
    folder: str
    import_path: list[str]
    skips_task_queue: bool = False


class Loaded(Struct, kw_only=True):
    """What the implementation supports, or why it could not be loaded."""

    error: str | None = None
    trouble: Literal["usage", "not_runnable", "not_simulated", "broken_device"] = "usage"
    device: str = ""
    versions: dict[str, str] = {}
    supported_options: list[str] = []
    near_misses: dict[str, str] = {}
    domain: list[str] = []
    schema: PlainSchema | None = None
