"""NumPy's old name for Python's float."""

import numpy as np
from parts import FIXED

np.zeros(2, float if FIXED else np.float)
