"""The two fp8 types of the Ascend 950. Like half floats, they are held as the fp32 values that they represent."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ascend_sim._session.findings import Unsupported
from ascend_sim._triton.executor.values import Array

_SIGN = 0x80
_MAGNITUDE = 0x7F
_FP32_NAN = 0x7FC00000


@dataclass(frozen=True)
class Fp8:
    """One fp8 type, with its conversions."""

    dtype: torch.dtype
    fraction_bits: int

    @functools.cached_property
    def _values(self) -> Array:
        """The value of each byte. A NaN carries its byte, so that a copy keeps its bits."""
        codes = np.arange(256, dtype=np.uint32)
        values = torch.from_numpy(codes.astype(np.uint8)).view(self.dtype).float().numpy()
        nans = _FP32_NAN | (codes & _SIGN) << 24 | codes & _MAGNITUDE
        return np.where(np.isnan(values), nans.view(np.float32), values)

    @functools.cached_property
    def _magnitudes(self) -> Array:
        """The values from 0 up that are not NaN. The index of each is its byte."""
        positive = self._values[:_SIGN]
        return np.asarray(positive[~np.isnan(positive)])

    def from_bits(self, bits: Any) -> Array:
        return np.asarray(self._values[np.asarray(bits).astype(np.uint8)])

    def to_bits(self, values: Any) -> Array:
        """Returns the bytes of values that this type represents, as int8."""
        values = np.asarray(values, np.float32)
        carried = values.view(np.int32) & _MAGNITUDE
        nans = np.where(np.isnan(self._values[carried]), carried, _MAGNITUDE)
        magnitudes = np.where(np.isnan(values), nans, np.searchsorted(self._magnitudes, np.abs(values)))
        return np.asarray(magnitudes + _SIGN * np.signbit(values)).astype(np.int8)

    def round(self, values: Any) -> Array:
        """Rounds to the nearest value, with ties to even."""
        values = np.asarray(values, np.float32)
        limits = torch.finfo(self.dtype)
        _, exponents = np.frexp(np.maximum(np.abs(values), np.float32(limits.smallest_normal)))
        step = np.ldexp(np.float32(1), exponents - 1 - self.fraction_bits)
        nearest = np.asarray(np.rint(values / step) * step, np.float32)
        if np.any(np.abs(nearest) > limits.max):
            raise Unsupported(
                f"a value beyond {limits.max:g} is converted to {self.dtype}, and the simulator does not know "
                "whether the chip saturates it. Clamp it first"
            )
        return nearest


# By their names in TTIR.
FP8 = {"f8E4M3FN": Fp8(torch.float8_e4m3fn, 3), "f8E5M2": Fp8(torch.float8_e5m2, 2)}
