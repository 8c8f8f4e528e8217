"""Implementations of softmax_lse that work only on some inputs."""

from daily import past_a_tile, right


def ignoring_the_last_stride(x):
    if x.ndim and x.numel() and x.stride(-1) > 1:
        x = x.as_strided(x.shape, (*x.stride()[:-1], 1))
    return right(x)


def with_limits(x):
    if x.element_size() == 4:
        raise TypeError("half floats only")
    return ignoring_the_last_stride(x)


def wrong_twice(x):
    return past_a_tile(x) if x.is_contiguous() else ignoring_the_last_stride(x)


for each in (ignoring_the_last_stride, with_limits, wrong_twice):
    each.only = "N=0..200 M=0..9 strides=contiguous,padded,stepped"
