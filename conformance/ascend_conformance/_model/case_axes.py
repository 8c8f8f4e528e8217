"""The values of a case's axes, as builders, costs and conditions are given them."""

from ascend_conformance._model.case import AxisValue


class CaseAxes(dict[str, AxisValue]):
    """Maps the name of each axis to its value. Index it like a dict, or use the methods to get a known type."""

    def size(self, name: str) -> int:
        """Gives the value of a `Size`."""
        value = self[name]
        if isinstance(value, str):
            raise TypeError(f"The axis {name} is a choice, not a size. Use axes.choice({name!r}).")
        return value

    def sizes(self, *names: str) -> list[int]:
        """Gives the values of several sizes, for example to make a shape."""
        return [self.size(name) for name in names]

    def choice(self, name: str) -> str:
        """Gives the value of a `Choice`."""
        value = self[name]
        if not isinstance(value, str):
            raise TypeError(f"The axis {name} is a size, not a choice. Use axes.size({name!r}).")
        return value
