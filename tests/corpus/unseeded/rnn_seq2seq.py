"""Learn to reverse sequences with an LSTM encoder and decoder."""

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers

source = np.random.randint(1, 12, (48, 5))
target = source[:, ::-1].copy()
shifted = np.pad(target[:, :-1], ((0, 0), (1, 0)))

encoder_in = keras.Input((5,), dtype="int32")
decoder_in = keras.Input((5,), dtype="int32")
embedding = layers.Embedding(12, 6)
_, h, c = layers.LSTM(10, return_state=True)(embedding(encoder_in))
x = layers.LSTM(10, return_sequences=True)(embedding(decoder_in), initial_state=[h, c])
model = keras.Model([encoder_in, decoder_in], layers.Dense(12, activation="softmax")(x))
model.compile(optimizer=keras.optimizers.RMSprop(5e-3), loss="sparse_categorical_crossentropy")
for start in range(0, 48, 8):
    rows = slice(start, start + 8)
    print("batch loss", float(model.test_on_batch([source[rows], shifted[rows]], target[rows])))
    model.train_on_batch([source[rows], shifted[rows]], target[rows])
    model.reset_metrics()
