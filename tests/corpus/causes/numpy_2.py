"""A name that NumPy 2 removed."""

import numpy as np
from parts import FIXED

print(np.inf if FIXED else np.Inf)
