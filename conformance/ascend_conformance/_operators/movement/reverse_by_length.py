"""The reversal of the first steps of each sequence."""

import numpy as np

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.axes import PAST_THE_GRID, Choice, Size
from ascend_conformance._model.batches import Batch
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import FLOAT_DTYPE, INDEX_DTYPE, as_tensor, dtype_named, payload, payload_axis
from ascend_conformance.tolerances import Exact


def _build(axes: CaseAxes, random: Random) -> Arguments:
    batch, steps, width = axes.sizes("B", "S", "D")
    recipes = {
        "random": steps - (random / "lengths").below(steps + 1, [batch]),
        "full": np.full(batch, steps),
        "ends": np.resize([steps - 1, 0, steps, 1, 0, 2], batch).clip(0, steps),
        "zero": np.zeros(batch, np.int64),
    }
    dtype = dtype_named(axes.choice("dtype"))
    index_dtype = dtype_named(axes.choice("index_dtype"))
    return {
        "values": payload(axes.choice("values.values"), (batch, steps, width), dtype, random),
        "lengths": as_tensor(recipes[axes.choice("values.lengths")], index_dtype),
    }


def _cost(axes: CaseAxes) -> int:
    batch, steps, width = axes.sizes("B", "S", "D")
    return max(batch, 1) * max(steps, 1) * max(width, 16)


OPERATOR = Operator(
    ascend_references.reverse_by_length,
    axes=[
        FLOAT_DTYPE,
        INDEX_DTYPE,
        Size("B", "sequences", typical_max=49),
        Size("S", "steps", typical_max=257),
        Size("D", "the width of a step", typical_max=4097),
        payload_axis("values"),
        Choice(
            "values.lengths", "how much is reversed", ["full", ("random", "ends", "zero")], {"random": 12, "zero": 1}
        ),
        strides_axis("values"),
        strides_axis("lengths"),
    ],
    build=_build,
    tolerance=Exact(),
    cost=_cost,
    edge_cases=[
        # The plain case and the smallest.
        {"B": 2, "S": 8, "D": 16},
        {"B": 1, "S": 1, "D": 1},
        # Lengths at and near both ends, and values that only a true copy keeps.
        {"B": 6, "S": 33, "D": 8, "values.lengths": "ends", "index_dtype": "int64"},
        {"B": 2, "S": 5, "D": 4, "values.lengths": "zero"},
        {"B": 49, "S": 3, "D": 17, "dtype": "bfloat16", "values.lengths": "random", "values.values": "special"},
        # Strides.
        *(
            {"B": 3, "S": 5, "D": 7, "values.lengths": "ends", "strides.values": name}
            for name in ("transposed", "stepped", "padded", "permuted", "expanded", "offset")
        ),
        *(
            {"B": 4, "S": 5, "D": 8, "values.lengths": "ends", "strides.lengths": name}
            for name in ("stepped", "expanded_last", "offset", "far_last")
        ),
        {"B": 3, "S": 5, "D": 7, "out": "given", "strides.out": "transposed"},
        # Empty tensors.
        *({"B": 2, "S": 3, "D": 4, empty: 0} for empty in "BSD"),
        # Steps that do not fit on chip, and more rows than a grid may have programs.
        {"B": 1, "S": 3, "D": 100_003},
        {"B": 1, "S": PAST_THE_GRID, "D": 1},
        {"B": PAST_THE_GRID, "S": 2, "D": 1, "values.lengths": "ends"},
        # Enough work for each core of a chip to take whole tiles.
        {"B": 4, "S": 387, "D": 512, "values.lengths": "ends"},
        # Offsets past 32 bits.
        *(
            {"B": 3, "S": 2, "D": 4, "dtype": "float16", "strides.values": name}
            for name in ("far", "far_inner", "far_last")
        ),
        {"B": 1, "S": 3, "D": 4, "dtype": "float16", "strides.values": "far"},
    ],
    invalid={
        "one length too many": lambda given: {"lengths": given["lengths"][:1].repeat(len(given["lengths"]) + 1)},
        "lengths with two axes": lambda given: {"lengths": given["lengths"][:, None].repeat(1, 2)},
        "values with two axes": lambda given: {"values": given["values"][..., 0]},
    },
    _details=Details(
        signature="values [B, S, D], lengths [B] -> [B, S, D]",
        batch=Batch(
            count="B",
            elements="B*S*D",
            tensors={"values": 0, "lengths": 0},
            item={"dtype": "bfloat16", "S": 65, "D": 1024},
        ),
        octave_base={"B": 1},
    ),
)
