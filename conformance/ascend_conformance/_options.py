"""The choices and defaults that the command line and the pytest plugin share."""

import math
from typing import NamedTuple

DEFAULT_TIMEOUT = 10.0
# The exit codes.
PASSED = 0
FAILED = 1
NOT_JUDGED = 2  # bad usage or set-up, or something could not be judged


class Profile(NamedTuple):
    cases: int
    case_size: int  # elements in a drawn case; edge cases may be larger
    compile_seconds: float
    has_models: bool  # the shapes of real models


PROFILES = {"quick": Profile(300, 1 << 16, 3.0, False), "ci": Profile(2000, 1 << 18, math.inf, True)}
TARGETS = ("auto", "sim", "npu", "cuda")
# The simulator has the same default. Importing it from there would load torch into every run of pytest.
DEFAULT_SOC = "Ascend910B4"
DEFAULT_OUT = "conformance-report"
