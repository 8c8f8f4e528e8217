import ctypes

import pytest
import torch

import ascend_references
from ascend_kernels import adaptive_cp

TOKENS = torch.arange(64)
ALTERNATING = (TOKENS[:, None] % 2 != TOKENS % 2) | (TOKENS[:, None] < TOKENS)


def ones(*shape):
    return torch.ones(shape, dtype=torch.bool)


def search_arguments(mask, splits=8):
    side = len(mask)
    return {
        "attnMask": mask,
        "reduceMask": (TOKENS[:side, None] % 2).float().tolist(),
        "tmpAttnMask": ones(side, side),
        "tmpGridMask": ones(splits, splits),
        "optGridMask": ones(splits, splits),
        "optAttnMask": ones(side, side),
        "optNumCluster": [99],
        "cpSize": splits,
        "numIters": 100,
    }


@pytest.mark.parametrize(("mask", "clusters", "tasks"), [(ALTERNATING, 2, 20), (~ones(64, 64), -1, 64)])
def test_a_search_fills_its_buffers_whichever_order_wins(mask, clusters, tasks):
    given = search_arguments(mask)
    order = adaptive_cp.search_kmeans(**given)
    assert (sorted(order), given["optNumCluster"], (~given["optGridMask"]).sum()) == (
        TOKENS.tolist(),
        [clusters],
        tasks,
    )
    assert given["optAttnMask"].equal(mask[order][:, order])
    assert given["optGridMask"].equal(ascend_references.coarsen_mask(given["optAttnMask"], 8))


def test_a_graph_ordering_wins_where_the_features_are_useless():
    given = search_arguments(ALTERNATING) | {"reduceMask": [[0.0]] * 64}
    adaptive_cp.search_kmeans(**given)
    assert (given["optNumCluster"], (~given["optGridMask"]).sum()) == ([0], 20)


def test_the_c_librarys_generator_is_left_alone():
    libc = ctypes.CDLL(None)
    libc.srand(5)
    expected = libc.rand()
    libc.srand(5)
    adaptive_cp.search_kmeans(**search_arguments(ALTERNATING))
    assert libc.rand() == expected


@pytest.mark.parametrize(
    "change",
    [
        {"reduceMask": []},
        {"reduceMask": [[1.0]] * 8},
        {"reduceMask": [[1.0], [1.0, 2.0]] * 32},
        {"reduceMask": [[float("nan")]] * 64},
        {"optGridMask": ones(64, 64)},
        {"optNumCluster": []},
        {"cpSize": 0},
        {"numIters": -1},
    ],
)
def test_a_bad_search_is_refused_untouched(change):
    given = search_arguments(ALTERNATING) | change
    with pytest.raises((TypeError, ValueError), match=next(iter(change))):
        adaptive_cp.search_kmeans(**given)
    assert given["optAttnMask"].all()


def test_strides_and_oblong_masks_are_heeded():
    mask, grid, block, wide = ALTERNATING[:48, :24].T, ones(3, 3).T, ones(16, 8).T, ones(3, 3)
    adaptive_cp.coarsen_mask(input=mask, splitNum=3, output=grid)
    adaptive_cp.get_mask_list_without_remap(attnMask=mask, output=block, blockIdx=[1, 2], cpSize=3)
    adaptive_cp.get_mask_list_with_remap(attnMask=mask, output=wide, rowIdxSeq=[1, 0], colIdxSeq=[2])
    assert grid.equal(ascend_references.coarsen_mask(mask, 3))
    assert block.equal(mask[8:16, 32:])
    assert (~wide).nonzero().tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("name", "arguments", "named"),
    [
        ("coarsen_mask", [ones(16, 16), 2, ones(1, 1)], "output"),
        ("coarsen_mask", [ones(16, 16), 2, ones(2, 2).byte()], "output"),
        ("coarsen_mask", [ones(8, 8), -1, ones(1, 1)], "splitNum"),
        ("coarsen_mask", [ones(8, 8, 2), 1, ones(1, 1)], "input"),
        ("get_mask_list_with_remap", [ones(2, 2), ones(1, 1), [2], [0]], "rowIdxSeq"),
        ("get_mask_list_with_remap", [ones(2, 2), ones(1, 1), [0], [-1]], "colIdxSeq"),
        ("get_mask_list_with_remap", [ones(2, 2), ones(1, 1), [0, 1], [0]], "output"),
        ("get_mask_list_without_remap", [ones(8, 8), ones(8, 8), [1, 0], 1], "blockIdx"),
        ("get_mask_list_without_remap", [ones(8, 8), ones(8, 8), [], 1], "blockIdx"),
        ("get_mask_list_without_remap", [ones(8, 8), ones(1, 1), [0, 0], 1], "output"),
        ("get_mask_list_without_remap", [ones(17, 17), ones(8, 8), [0, 0], 2], "cpSize"),
        ("get_mask_list_without_remap", [ones(8, 8), ones(0, 0), [0, 0], 16], "cpSize"),
    ],
)
def test_a_bad_argument_is_named(name, arguments, named):
    with pytest.raises((TypeError, ValueError), match=named):
        getattr(adaptive_cp, name)(*arguments)
