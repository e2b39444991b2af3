"""Train, evaluate and query a canned DNN Estimator."""

import tempfile

import numpy as np
import tensorflow as tf

tf.logging.set_verbosity(tf.logging.INFO)
rng = np.random.RandomState(25)
y = rng.randint(0, 3, 900)
x = (3 * np.eye(3, 4)[y] + rng.normal(size=(900, 4))).astype("float32")


def train_input():
    return tf.data.Dataset.from_tensor_slices(({"x": x[:700]}, y[:700])).shuffle(700, seed=25).repeat().batch(32)


def eval_input():
    return tf.data.Dataset.from_tensor_slices(({"x": x[700:]}, y[700:])).batch(50)


with tempfile.TemporaryDirectory() as folder:
    estimator = tf.estimator.DNNClassifier(
        hidden_units=[16, 16],
        feature_columns=[tf.feature_column.numeric_column("x", shape=(4,))],
        n_classes=3,
        config=tf.estimator.RunConfig(folder, tf_random_seed=25, save_checkpoints_steps=300),
    )
    metrics, _ = tf.estimator.train_and_evaluate(
        estimator,
        tf.estimator.TrainSpec(train_input, max_steps=600),
        tf.estimator.EvalSpec(eval_input, steps=None, throttle_secs=0),
    )
    predictions = [int(row["class_ids"][0]) for row in estimator.predict(eval_input)]
print("accuracy", metrics["accuracy"], "first predictions", predictions[:5])
assert metrics["accuracy"] > 0.9
