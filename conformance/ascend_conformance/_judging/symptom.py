"""What one case shows of a fault."""

from typing import Literal

import msgspec

SymptomKey = tuple[str, str | None, str]


class Symptom(msgspec.Struct, kw_only=True, frozen=True):
    kind: str
    message: str
    severity: Literal["error", "warning"] = "error"
    location: str | None = None
    other_location: str | None = None
    program: tuple[int, int, int] | None = None
    argument: str | None = None
    index: tuple[int, ...] | None = None
    variety: str = ""  # tells apart symptoms of one kind at one location, such as NaN and a wrong number
    is_refusal: bool = False  # an exception that the implementation raised on purpose

    @property
    def key(self) -> SymptomKey:
        return self.kind, self.location, self.variety
