"""Copies into L1 and loads into L0, against what the reference of Ascend C says of them."""

import pytest
import torch

from .cube_steps import BT, F16, F32, FB, I4, I8, I32, L0A, L0B, L1, UB, at, numbers, nz, pack_int4, zz


@pytest.mark.parametrize(("dtype", "place", "core"), [(I8, L1, "cube"), (F16, L1, "cube"), (F32, UB, "vector")])
def test_nd_to_nz_pads_rows_with_zeros(steps, dtype, place, core):
    matrix = numbers(32, 50, dtype=dtype)
    steps.add("nd_to_nz", 1, 32, 37, 0, 50, 32, 1, 0, dst=place, src=steps.in_gm(matrix), of=dtype)
    assert steps.holds(place, nz(matrix[:, :37]), core)


def test_nd_to_nz_follows_all_strides_and_leaves_the_gaps_alone(steps):
    matrices = numbers(2, 3, 48, dtype=F16)
    expected = torch.full((22, 16), 99, dtype=F16)
    steps.put(L1, expected)
    steps.add("nd_to_nz", 2, 2, 24, 144, 48, 11, 2, 96, dst=L1, src=steps.in_gm(matrices), of=F16)
    for matrix in range(2):
        for row in range(2):
            blocks = torch.nn.functional.pad(matrices[matrix, row, :24], (0, 8)).view(2, 16)
            expected[6 * matrix + 2 * row :: 11] = blocks
    assert steps.holds(L1, expected)


@pytest.mark.parametrize("dtype", [F16, F32])
def test_nz_to_nd_has_strips_of_16_elements(steps, dtype):
    matrices = numbers(2, 16, 32, dtype=dtype)
    steps.put(UB, torch.stack([nz(matrix, 16) for matrix in matrices]))
    steps.add("nz_to_nd", 2, 5, 32, 2, 16, 40, 200, src=UB, to=dtype)
    out = steps.run(2, 5, 40, dtype=dtype, core="vector")
    assert torch.equal(out, torch.nn.functional.pad(matrices[:, :5], (0, 8)))


@pytest.mark.parametrize(
    ("action", "fields", "table", "dtype", "count"),
    [
        ("copy_to_table", (1, 2), BT, F32, 32),
        ("copy_to_table", (1, 2), BT, F16, 64),
        ("copy_to_table", (1, 2), FB, F32, 64),
        ("copy_count_to_table", (48,), BT, F32, 48),
    ],
)
def test_copies_to_the_tables_count_in_their_own_units(steps, action, fields, table, dtype, count):
    values = numbers(128, dtype=dtype)
    steps.put(L1, values)
    steps.add(action, *fields, dst=table, src=L1, of=dtype)
    assert steps.holds(table, values[:count].float())
    assert steps.defined(table, values.float()).sum() == count


@pytest.mark.parametrize(("place", "block", "dtype"), [(L1, 32, F16), (L0A, 512, F32), (L0B, 512, F16)])
def test_fill(steps, place, block, dtype):
    expected = torch.zeros(3, 3, block // dtype.itemsize, dtype=dtype)
    steps.put(place, expected)
    steps.add("fill", 3, 2, 1, -5, dst=place, to=dtype)
    expected[:, :2] = -5
    assert steps.holds(place, expected)


@pytest.mark.parametrize(
    ("action", "place", "start", "backwards", "transpose", "taken"),
    [
        ("load", L0A, 1, 0, 0, [1, 3, 5]),
        ("load", L0B, 0, 0, 1, [0, 2, 4]),
        ("load_from_gm", L0B, 1, 0, 0, [1, 3, 5]),
        ("load_from_gm", L1, 6, 1, 0, [6, 4, 2]),
    ],
)
def test_load_takes_whole_fractals(steps, action, place, start, backwards, transpose, taken):
    source = numbers(7, 16, 16, dtype=F16)
    expected = torch.zeros(6, 16, 16, dtype=F16)
    steps.put(at(L1, 8192), source)
    steps.put(place, expected)
    src = at(L1, 8192) if action == "load" else steps.in_gm(source)
    steps.add(action, start, 3, 2, 1, transpose, backwards, dst=place, src=src, of=F16)
    expected[::2] = source[taken].mT if transpose else source[taken]
    assert steps.holds(place, expected)


@pytest.mark.parametrize(("dtype", "side"), [(I4, 64), (I8, 32), (F16, 16), (F32, 16)])
def test_load_with_transpose_turns_squares(steps, dtype, side):
    def in_fractals(square):
        return zz(pack_int4(square) if dtype == I4 else square).flatten(0, 1)

    squares = numbers(4, side, side, dtype=dtype)
    steps.put(L1, torch.stack([in_fractals(square) for square in squares]))
    steps.add("load_squares", 1, 2, 2, 0, 1, 0, dst=L0B, src=L1, of=dtype)
    assert steps.holds(L0B, torch.stack([in_fractals(squares[1].T), in_fractals(squares[3].T)], dim=1))


def test_a_transposition_moves_undefined_elements_with_it(steps):
    steps.put(L1, numbers(5, 16, dtype=F16))
    steps.add("load", 0, 1, 0, 0, 1, 0, dst=L0B, src=L1, of=F16)
    assert torch.equal(steps.defined(L0B, numbers(16, 16, dtype=F16)), (torch.arange(16) < 5).expand(16, 16))


def as_loaded(matrix, place, transpose):
    if place == L0B:
        return nz(matrix.T)
    return zz(matrix.T if transpose else matrix)


@pytest.mark.parametrize("dtype", [F16, F32])
@pytest.mark.parametrize(("place", "transpose"), [(L0A, 0), (L0A, 1), (L0B, 0)])
def test_load_3d_takes_a_part_of_an_nz_matrix(steps, dtype, place, transpose):
    matrix = numbers(64, 80, dtype=dtype)
    steps.put(L1, nz(matrix))
    steps.add("load_3d", 1, 64, 80, 48, 32, 16, 16, 1, 1, 1, 1, 1, 1, transpose, dst=place, src=L1, of=dtype)
    assert steps.holds(place, as_loaded(matrix[16:48, 16:64], place, transpose))


@pytest.mark.parametrize("dtype", [I8, F16])
@pytest.mark.parametrize("action", ["load_3d", "load_3d_as_set", "load_3d_packed"])
def test_load_3d_unfolds_an_image(steps, dtype, action):
    block = 32 // dtype.itemsize
    image = numbers(2, 8, 7, block, dtype=dtype)
    padding = (1, 1, 2, 0)
    padded = torch.nn.functional.pad(image.permute(0, 3, 1, 2).float(), padding, value=9)
    unfolded = torch.nn.functional.unfold(padded, (2, 3), dilation=(2, 1), stride=(1, 2))
    matrix = unfolded.view(2, block, 6, 32).permute(3, 0, 2, 1).reshape(32, -1).to(dtype)
    steps.put(L1, image)
    window = (2 * block, 12 * block, 32, 0, 0, 2, 1, 3, 2, 1, 2, 0)
    if action == "load_3d":
        fields = (8, 7, *window, 9, *padding)
    else:
        steps.add("set_image", 8, 7, *padding)
        steps.add("set_padding", 9, of=dtype)
        fields = (0, 0, *window) if action == "load_3d_as_set" else (2 * block, 32 << 16 | 12 * block, 0x020102030102)
    steps.add(action, *fields, dst=L0A, src=L1, of=dtype)
    assert steps.holds(L0A, zz(matrix))


@pytest.mark.parametrize(("mode", "transpose"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_the_repeats_of_load_3d_make_one_matrix(steps, mode, transpose):
    matrix = numbers(48, 48, dtype=F16)
    steps.put(L1, nz(matrix))
    steps.add("set_repeats", 2, 2, mode)
    steps.add("load_3d", 1, 48, 48, 16, 16, 0, 0, 1, 1, 1, 1, 1, 1, transpose, dst=L0A, src=L1, of=F16)
    second = matrix[:16, 32:] if mode else matrix[32:, :16]
    assert steps.holds(L0A, as_loaded(torch.cat([matrix[:16, :16], second], dim=mode), L0A, transpose))


def test_load_3d_goes_on_from_the_start_of_l1_past_its_boundary(steps):
    matrix = numbers(16, 64, dtype=F16)
    steps.put(L1, nz(matrix))
    steps.add("set_boundary", 1024)
    steps.add("load_3d", 1, 16, 64, 64, 16, 0, 0, 1, 1, 1, 1, 1, 1, dst=L0A, src=L1, of=F16)
    assert steps.holds(L0A, zz(matrix[:, :32].repeat(1, 2)))


def test_load_3d_leaves_rows_after_the_image_undefined(steps):
    steps.put(L1, numbers(16, 8, dtype=I32))
    steps.add("load_3d", 1, 5, 8, 8, 16, 0, 0, 1, 1, 1, 1, 1, 1, dst=L0A, src=L1, of=I32)
    assert steps.defined(L0A, numbers(16, 8)).all(1).tolist() == [True] * 5 + [False] * 11


def test_a_vector_core_skips_the_calls_of_the_cube_core(steps):
    steps.add("nd_to_nz", 1, 16, 16, 0, 16, 16, 1, 0, dst=L1)
    steps.add("load", 0, 1, dst=L0A, src=L1)
    steps.add("fill", 1, 1, dst=L0B)
    assert not steps.run(core="vector").any()
