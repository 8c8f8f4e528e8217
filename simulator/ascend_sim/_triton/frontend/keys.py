"""The keys under which lowered kernels are kept, in the process and on disk."""

import functools
import os
from typing import Any

from triton.runtime import JITFunction

from ascend_sim._session import cache
from ascend_sim._session.findings import Finding
from ascend_sim._triton.frontend.fingerprint import ABSENT, UNKNOWN, Fingerprint, fingerprint_of
from ascend_sim._triton.frontend.source import definition
from ascend_sim._triton.installation import Installation

# Triton's switches that do not reach the lowering, or that the simulator sets itself.
_HARMLESS_SWITCHES = ("TRITON_ALL_BLOCKS_PARALLEL", "TRITON_INTERPRET", "TRITON_DISABLE_LINE_INFO", "TRITON_CACHE_DIR")
_FRONT_END_FILES = ("language/**/*.py", "compiler/*.py", "triton_patch/language/*.py", "backends/*/compiler.py")


@functools.cache
def _front_end_digest(installation: Installation) -> str:
    """Returns a digest of Triton's own files.

    A build from source, or a patched one, can change and keep its version.
    """
    files = sorted(file for pattern in _FRONT_END_FILES for file in installation.folder.glob(pattern))
    binaries = sorted([*installation.folder.glob("_C/*.so"), *installation.folder.glob("backends/*/*-opt")])
    return cache.digest(installation, [file.read_bytes() for file in files], [file.stat().st_size for file in binaries])


def _switches() -> list[tuple[str, str]]:
    names = sorted(name for name in os.environ if name.startswith("TRITON_") and name not in _HARMLESS_SWITCHES)
    return [(name, os.environ[name]) for name in names]


def kernel_key(fingerprint: Fingerprint) -> str | None:
    """Covers a kernel apart from its arguments. There is none if the kernel reads what no key can cover."""
    return cache.digest(fingerprint.functions, _switches()) if fingerprint.is_complete else None


def specialisation_key(source: Any, target: Any, installation: Installation, options: dict[str, object]) -> str | None:
    """Returns the key of one specialisation, or None if it depends on something that no key can cover."""
    fingerprint = fingerprint_of(source.fn)
    constants = [(name, fingerprint.describe(value)) for name, value in source.constants.items()]
    # Triton's own cache, which comes before this key, knows a function by its name alone.
    takes_function = any(isinstance(value, JITFunction) for value in source.constants.values())
    if takes_function or not fingerprint.is_complete:
        return None
    parts = (target, source.name, source.signature, constants, options)
    return cache.digest(_front_end_digest(installation), kernel_key(fingerprint), parts)


def family_key(source: Any, target: Any, installation: Installation) -> str:
    """Returns what the keys of a kernel's specialisations have in common."""
    return cache.digest(_front_end_digest(installation), kernel_key(fingerprint_of(source.fn)), target, source.name)


def output_key(output: object, target: Any, installation: Installation, options: dict[str, object]) -> str:
    """Knows a specialisation by what the front end made of it, which is right whatever the front end read."""
    return cache.digest(_front_end_digest(installation), _switches(), target, options, output)


def changed_global(kernel: Any, fingerprint: Fingerprint) -> Finding | None:
    """Returns a warning if the kernel reads another value than it did at its first launch."""
    firsts = vars(kernel).setdefault("_ascend_sim_first_values", {})
    first = firsts.setdefault(kernel.src, fingerprint.values)
    for (position, name), value in fingerprint.values.items():
        before = first.get((position, name), value)
        if before != value and not {before, value} & {ABSENT, UNKNOWN}:
            message = (
                f"`{name}` has changed since the first launch of {kernel.fn.__name__}. The simulator uses the new "
                "value, but on a device Triton raises an error or runs the old code: make it an argument"
            )
            return Finding(kind="changed-global", severity="warning", message=message, location=definition(kernel.fn))
    return None
