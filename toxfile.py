"""tox loads this file. Its environments cannot otherwise tell which interpreter tox was started from."""

import os
import sys

os.environ.setdefault("INVOKING_PYTHON", sys.executable)
