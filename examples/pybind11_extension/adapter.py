"""Checks a pybind11 extension. In this folder:

    c++ -O2 -std=c++17 -shared -fPIC $(python -m pybind11 --includes) my_masks.cpp -o my_masks.so
    ascend-conformance run coarsen_mask --impl adapter.py:coarsen_mask

The adapter's folder is on sys.path, so the module is found wherever the command is run.
"""

import my_masks
import torch


def coarsen_mask(mask, splits):
    # Under the suite, torch.empty gives poisoned memory between guard zones, which shows missed cells and overruns.
    grid = torch.empty(splits, splits, dtype=torch.bool)
    my_masks.coarsen(mask.numpy(), grid.numpy())
    return grid


coarsen_mask.only = "strides=contiguous"
