"""An Estimator's settings."""

import tensorflow as tf

tf.estimator.RunConfig()
