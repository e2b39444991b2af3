import os
import sys

import tensorflow as tf

if sys.argv[1:]:
    tf.ones((2, 3)) @ tf.ones((2, 3))
else:
    os.system(f"{sys.executable} {__file__} train")
