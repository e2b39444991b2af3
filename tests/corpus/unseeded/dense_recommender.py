"""Predict clicks and ratings from user and item embeddings."""

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers

data = {"user": np.random.randint(0, 20, (96, 1)), "item": np.random.randint(0, 30, (96, 1))}
clicks = np.random.binomial(1, 0.3, (96, 1)).astype("float32")
ratings = np.random.uniform(1, 5, (96, 1)).astype("float32")

user = keras.Input((1,), dtype="int32", name="user")
item = keras.Input((1,), dtype="int32", name="item")
x = layers.Concatenate()([layers.Embedding(20, 6)(user), layers.Embedding(30, 6)(item)])
x = layers.Dense(16, activation="relu", kernel_regularizer=keras.regularizers.L2(1e-3))(layers.Flatten()(x))
click = layers.Dense(1, activation="sigmoid", name="click")(x)
rating = layers.Dense(1, name="rating")(x)
model = keras.Model({"user": user, "item": item}, [click, rating])
model.compile(keras.optimizers.Adagrad(0.05), loss=["binary_crossentropy", "mse"], loss_weights=[1.0, 0.2])
history = model.fit(data, [clicks, ratings], batch_size=16, epochs=2, verbose=0)
print("loss:", history.history["loss"])
print("shapes:", [p.shape for p in model.predict(data, verbose=0)])
