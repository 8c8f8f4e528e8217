"""Makes lists of calls for kernels/cube_steps.cpp, and lays matrices out as the cube core wants them."""

import re
from pathlib import Path

import torch


def enumerators(source, enum):
    """Returns the names in an enum of a kernel's source, with `kLoadFromGm` as `load_from_gm`."""
    text = (Path(__file__).parent / "kernels" / source).read_text()
    names = re.findall(r"\bk(\w+)", re.search(rf"enum {enum}\b.*?}}", text, re.S)[0])
    return [re.sub(r"(?<=.)([A-Z]|3d)", r"_\1", name).lower() for name in names]


ACTIONS = enumerators("cube_steps.cpp", "Action")
F32, F16, BF16, I32, I8, U8 = torch.float32, torch.float16, torch.bfloat16, torch.int32, torch.int8, torch.uint8
I4 = "int4"
# The types of the destination and of the source.
TYPES = [(F32, F32), (F32, F16), (F32, BF16), (I32, I8), (I32, I4), (I32, I32)]
TYPES += [(F16, F32), (BF16, F32), (I8, F32), (U8, F32), (F16, I32), (I8, I32)]
# A place is a TPosition and an offset in bytes.
GM, L1, L0A, L0B, BT, L0C, UB, FB = ((position, 0) for position in (0, 1, 2, 4, 6, 7, 9, 14))


def at(place, offset):
    return place[0], place[1] + offset


def as_bytes(tensor):
    return tensor.contiguous().flatten().view(U8)


def numbers(*shape, dtype=F32, largest=7):
    """Returns small whole numbers, whose sums of products are exact in every type."""
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randint(-largest, largest + 1, shape, generator=generator).to(I8 if dtype == I4 else dtype)


def pack_int4(tensor):
    return (tensor[..., 0::2] & 0xF) | (tensor[..., 1::2] << 4)


def fractals(matrix, width, padding=0):
    """Cuts a matrix into fractals of 16 rows. The axes are the fractal's row and column, then the element's."""
    rows, columns = matrix.shape
    padded = torch.nn.functional.pad(matrix, (0, -columns % width, 0, -rows % 16), value=padding)
    return padded.reshape(-1, 16, padded.shape[1] // width, width).transpose(1, 2)


def zz(matrix, padding=0):
    return fractals(matrix, 32 // matrix.element_size(), padding)


def nz(matrix, width=None, padding=0):
    """This is also the layout of a right matrix in L0B, if `matrix` is its transpose."""
    return fractals(matrix, width or 32 // matrix.element_size(), padding).transpose(0, 1)


class Steps:
    """Collects calls. The output starts as zeros."""

    def __init__(self, kernels):
        self.kernels = kernels
        self.rows = []
        self.input = torch.zeros(64, dtype=U8)

    def add(self, action, *fields, dst=GM, src=GM, third=GM, fourth=GM, of=F32, to=None):
        types = next(index for index, pair in enumerate(TYPES) if pair[1] == of and to in (None, pair[0]))
        unused = [0] * (20 - len(fields))
        self.rows.append([ACTIONS.index(action), types, *dst, *src, *third, *fourth, *fields, *unused])

    def in_gm(self, tensor):
        place = at(GM, len(self.input))
        self.input = torch.cat([self.input, as_bytes(tensor)])
        return place

    def put(self, place, tensor):
        self.add("put", tensor.nbytes, dst=place, src=self.in_gm(tensor))

    def run(self, *shape, dtype=U8, core="cube"):
        """Returns what the steps wrote to GM."""
        out = torch.zeros(shape or (1 << 16,), dtype=dtype)
        getattr(self.kernels, f"on_{core}")[1](torch.tensor(self.rows), len(self.rows), self.input, out)
        return out

    def get(self, place, like, action="get", core="cube"):
        """Runs the steps, and returns what is at a place on the chip. Undefined bytes are no fault here."""
        self.add(action, like.nbytes, src=place)
        found = self.run(like.nbytes, core=core)
        self.rows.pop()
        return found.view(like.dtype).view(like.shape)

    def defined(self, place, like):
        """Returns which elements at a place on the chip are defined."""
        marks = self.get(place, like, "get_marks")
        return (as_bytes(marks).view(*like.shape, -1) == 0).all(-1)

    def holds(self, place, expected, core="cube"):
        return torch.equal(self.get(place, expected, core=core), expected)
