import time

import tensorflow as tf

began = time.time()
while time.time() - began < 5:
    tf.random.uniform((500, 500))
    time.sleep(0.02)
