"""One iteration too few is run, though never none. A matrix that has converged hides it. Carried over from a Sinkhorn
routine outside mHC.
"""

from _sinkhorn import torch_version

OPERATOR = "sinkhorn"
KINDS = ["wrong-value"]
REPORT = "https://github.com/artyomovlab/dualsimplex/pull/45"

correct = torch_version()
faulty = torch_version("one_iteration_short")
