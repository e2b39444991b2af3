# A server that calls predict once for each request.
import resource

import numpy as np
from tensorflow import keras

model = keras.Sequential([keras.Input((2000,)), keras.layers.Dense(8), keras.layers.Dense(1)])
rng = np.random.RandomState(0)
for request in range(401):
    model.predict(rng.rand(64, 2000).astype("float32"), verbose=0)
    if request % 100 == 0:
        print(request, "requests, peak MB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024, flush=True)
