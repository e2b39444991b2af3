import tf_keras

tf_keras.utils.set_random_seed(1)
tf_keras.layers.Dense(2).build((None, 2))
