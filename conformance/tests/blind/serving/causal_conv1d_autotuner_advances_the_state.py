"""The kernel is autotuned without `restore_value`. On the first call with new sizes, each timed run moves the state
on.
"""

from _causal_conv1d import triton_version

OPERATOR = "causal_conv1d"
KINDS = ["autotune-side-effect", "wrong-value"]
REPORT = "https://github.com/fla-org/flash-linear-attention/commit/ca89d2017f8047e3bdd45eaf3deee8332ce9d60e"

correct = triton_version()
faulty = triton_version("autotuner_advances_the_state")
