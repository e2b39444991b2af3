"""Class numbers for a loss that takes one-hot rows."""

import numpy as np
from parts import FIXED, X, compiled

loss = "sparse_categorical_crossentropy" if FIXED else "categorical_crossentropy"
compiled(loss, outputs=3).fit(X, np.arange(8) % 3, verbose=0)
