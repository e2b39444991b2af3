import time

import tensorflow as tf

kept = []
began = time.time()
while time.time() - began < 5:
    kept.append(tf.random.uniform((500, 500)))
    time.sleep(0.02)
