"""The place in torch's dispatcher at which the simulator steps into an operator."""

import torch

# This key is in every call. It comes after autograd and autocast, and computing operators have no kernel for it.
EVERY_CALL_KEY = "BackendSelect"
LATER_KEYS = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)
