"""The checked machine's C interface, as `runtime/launch.h` declares it."""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_int32, c_uint32, c_uint64, c_void_p

from ascend_sim._ascendc.compiling.runtime import build_runtime

ROLE_UNKNOWN = 0
ROLE_WORKSPACE = 1


class Region(ctypes.Structure):
    _fields_ = (
        ("begin", c_uint64),
        ("size", c_uint64),
        ("name", c_char_p),
        ("role", c_uint32),
        ("poison_size", c_uint32),
        ("poison", c_uint64),
        ("written", c_uint32),
    )


FindRegion = ctypes.CFUNCTYPE(ctypes.c_int, c_uint64, POINTER(Region))


class Launch(ctypes.Structure):
    _fields_ = (
        ("blocks", c_uint32),
        ("cubes_per_block", c_uint32),
        ("vectors_per_block", c_uint32),
        ("auto_sync", c_uint32),
        ("cube_entry", c_void_p),
        ("vector_entry", c_void_p),
        ("arguments", c_char_p),
        ("arguments_size", c_uint64),
        ("regions", POINTER(Region)),
        ("region_count", c_uint64),
        ("cube_cores", c_uint32),
        ("system_workspace", c_void_p),
        ("step_budget", c_uint64),
        ("find_region", FindRegion),
    )


class Chain(ctypes.Structure):
    _fields_ = (("addresses", POINTER(c_uint64)), ("length", c_uint64))


class MachineFinding(ctypes.Structure):
    _fields_ = (
        ("kind", c_char_p),
        ("message", c_char_p),
        ("core", c_char_p),
        ("block", c_uint32),
        ("region", c_int32),
        ("offset", c_uint64),
        ("chains", POINTER(Chain)),
        ("chain_count", c_uint64),
    )


class Outcome(ctypes.Structure):
    _fields_ = (
        ("findings", POINTER(MachineFinding)),
        ("finding_count", c_uint64),
        ("printed", c_char_p),
        ("completed", c_uint64),
        ("regions", POINTER(Region)),
        ("region_count", c_uint64),
    )


class BasicBlocks(ctypes.Structure):
    _fields_ = (("table", POINTER(c_uint64)), ("reached", POINTER(c_uint32)), ("count", c_uint64))


@functools.cache
def machine() -> ctypes.CDLL:
    """Loads the machine, after building it if it is not in the cache."""
    library = ctypes.CDLL(str(build_runtime()))
    library.ascend_sim_launch.argtypes = [POINTER(Launch)]
    library.ascend_sim_launch.restype = POINTER(Outcome)
    library.ascend_sim_coverage.argtypes = [c_uint64]
    library.ascend_sim_coverage.restype = POINTER(BasicBlocks)
    return library
