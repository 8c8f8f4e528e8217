"""Operators whose declarations ask for certain cases, and implementations that fail only there."""

import torch

from ascend_conformance import Input, Operator, operator


@operator({"x": "T H D"}, sizes="T=1..99 H=1..30 D=64..256:64", edge_cases=[{"T": 53, "H": 7, "D": 128}])
def negate(x):
    return -x


def wrong_for_one_model(x):
    return x.clone() if x.shape == (53, 7, 128) else -x


def minus(x):
    return -x


outside_its_sizes = Operator(minus, {"x": "T D"}, sizes="D=1..128", edge_cases=[{"D": 512}])
against_a_constraint = Operator(minus, {"x": "K E"}, constraints=["2*K<=E"], edge_cases=[{"E": 1}])
too_costly = Operator(minus, {"x": "T D"}, cost="T*T*T*D", edge_cases=[{"T": 300, "D": 9}])
from_zero = Operator(minus, {"x": "T D"}, sizes="T>=0 T<=64 D=1..64")
small = Operator(minus, {"x": "T D"}, sizes="T=1..64 D=1..64")


def wrong_when_empty(x):
    return -x if len(x) else x.new_zeros(1)


def wrong_for_one_row(x):
    return x.clone() if len(x) == 1 else -x


def wrong_for_odd_rows(x):
    return x.clone() if len(x) % 2 else -x


@operator({"total": Input("N", "int32")}, sizes="N=1..64", dtypes=["float32"])
def rescale(total):
    return total.float() / 1024


def rescale_in_half(total):
    return total.half().float() / 1024


@operator({"codes": Input("N", "int8")}, sizes="N=1..64", dtypes=["float32"])
def magnitude(codes):
    return codes.to(torch.int32).abs()


def magnitude_in_int8(codes):
    return codes.abs().to(torch.int32)
