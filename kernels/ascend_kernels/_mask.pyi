import numpy as np
from numpy.typing import NDArray

def coarsen(mask: NDArray[np.bool_], grid: NDArray[np.bool_]) -> None: ...
