"""Names for the array types that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.intp]
type Bools = NDArray[np.bool_]

type State = dict[str, Any]
"""What a model file holds: arrays, scalars, strings, dates and None, in lists and dicts."""
