"""Classes counted from 1."""

import numpy as np
from parts import FIXED, X, compiled

labels = np.arange(8) % 3 + (0 if FIXED else 1)
compiled("sparse_categorical_crossentropy", outputs=3).fit(X, labels, verbose=0)
