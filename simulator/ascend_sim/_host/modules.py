"""Makes the modules that stand in for the vendor's Python packages, and lets Python import them."""

import importlib.abc
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from typing import Any, NoReturn

from ascend_sim._session.findings import Unsupported
from ascend_sim._session.launching import innermost_line_outside
from ascend_sim._session.patches import Patches
from ascend_sim._session.session import Session, recorded_gap

# A message about a gap points at the user's line, not at one of these packages.
_LIBRARY_PACKAGES = ("ascend_sim", "ascend_conformance", "torch", "contextlib", "importlib")


def note_gap(reason: str) -> Unsupported:
    """Records what cannot be simulated, so that a caller that catches the error does not hide it. Returns the error."""
    return recorded_gap(Unsupported(reason, innermost_line_outside(_LIBRARY_PACKAGES)))


def is_operator_name(name: str) -> bool:
    """Says whether a name has the form of torch_npu's operators."""
    return name.startswith(("npu_", "_npu_"))


def is_public(name: str) -> bool:
    """False for the names that Python and its tools probe for. The vendor's private names begin with `_npu`."""
    return not name.startswith("_") or name.lower().startswith("_npu")


def _is_not_probed_for(name: str) -> bool:
    """False for the names that Python and pytest ask any object for."""
    return not name.startswith(("__", "_pytest"))


class Missing(type):
    """The type of a function or class that the simulator lacks. It can be named, but a call raises `Unsupported`.

    It is a class itself, so that it can stand in an annotation and be a base class.
    """

    _reason: Callable[[str], str]
    _is_noted: bool

    def __call__(cls, *arguments: Any, **options: Any) -> NoReturn:
        __tracebackhide__ = True
        reason = cls._reason(cls.__qualname__)
        # The parent of a process does not see the error that ended it.
        is_in_child = Session.active is not None and Session.active.record.is_in_child
        if cls._is_noted or is_operator_name(cls.__name__) or is_in_child:
            raise note_gap(reason)
        raise Unsupported(reason, innermost_line_outside(_LIBRARY_PACKAGES))

    def __getattr__(cls, name: str) -> "Missing":
        # pytest asks each object of a test module for its marks.
        if not is_public(name) or name == "pytestmark":
            raise AttributeError(name)
        return missing(f"{cls.__qualname__}.{name}", cls._reason, is_noted=cls._is_noted)

    def _refuse_to_be_a_number(cls, *others: object) -> NoReturn:
        raise note_gap(cls._reason(cls.__qualname__))

    # The real thing may be a constant, such as a block size.
    __index__ = __float__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse_to_be_a_number
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refuse_to_be_a_number
    __floordiv__ = __rfloordiv__ = __truediv__ = __rtruediv__ = __mod__ = __rmod__ = _refuse_to_be_a_number


def _needs_a_device(name: str) -> str:
    return f"{name} needs a device: the simulator does not have it"


def missing(name: str, reason: Callable[[str], str] = _needs_a_device, *, is_noted: bool = False) -> Missing:
    """Makes the stand-in for a dotted name. `reason` makes the message from that name.

    A caller may fall back from a question about the device, but not from an operator. So the call of an operator
    is recorded even if the error is caught, and with `is_noted` every call is.
    """
    contents = {"__qualname__": name, "_reason": staticmethod(reason), "_is_noted": is_noted}
    return Missing(name.rpartition(".")[2], (), contents)


def missing_attributes(
    module_name: str,
    exists: Callable[[str], bool] = _is_not_probed_for,
    reason: Callable[[str], str] = _needs_a_device,
    *,
    is_noted: bool = False,
) -> Callable[[str], Missing]:
    """Makes a module's `__getattr__`. `exists` says which names the real module may have. See `missing`."""

    def find(name: str) -> Missing:
        if not exists(name):
            raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
        return missing(f"{module_name}.{name}", reason, is_noted=is_noted)

    return find


def fake_module(name: str, /, **contents: object) -> types.ModuleType:
    """Makes a package with these contents. Every other name in it is `Missing`."""
    module = types.ModuleType(name)
    module.__spec__ = ModuleSpec(name, None, is_package=True)
    module.__path__ = []
    vars(module)["__getattr__"] = missing_attributes(name)
    vars(module).update(contents)
    return module


class StandInLoader(importlib.abc.Loader):
    """Loads the module that a function makes."""

    def __init__(self, make: Callable[[], types.ModuleType]) -> None:
        self._make = make

    def create_module(self, spec: ModuleSpec) -> types.ModuleType:
        return self._make()

    def exec_module(self, module: types.ModuleType) -> None:
        """The module is complete when it is made."""


class Submodules:
    """An import finder for the modules below fake packages, which it makes on their first import.

    Every name below one of `packages` can be imported. A module that `makers` does not name has only `Missing` names.
    """

    def __init__(self, packages: Sequence[str], makers: Mapping[str, Callable[[], types.ModuleType]]) -> None:
        self._prefixes = tuple(f"{package}." for package in packages)
        self._makers = makers
        self._found: list[str] = []

    def install(self, patches: Patches) -> None:
        add_finder(patches, self, is_first=True)
        patches.callback(forget_modules, self._found)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(self._prefixes):
            return None
        self._found.append(name)
        make = self._makers.get(name, lambda: fake_module(name))
        return ModuleSpec(name, StandInLoader(make), is_package=True)


def forget_modules(names: Sequence[str]) -> None:
    for name in names:
        sys.modules.pop(name, None)


def add_finder(patches: Patches, finder: Any, *, is_first: bool) -> None:
    """Adds a finder to the start or the end of `sys.meta_path`, until the patches are undone."""

    def remove() -> None:
        sys.meta_path[:] = [other for other in sys.meta_path if other is not finder]

    sys.meta_path.insert(0 if is_first else len(sys.meta_path), finder)
    patches.callback(remove)
