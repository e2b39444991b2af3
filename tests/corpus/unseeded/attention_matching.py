"""Score question and passage pairs with cross attention."""

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers

questions = np.random.randn(48, 4, 6).astype("float32")
passages = np.random.randn(48, 9, 6).astype("float32")
relevant = np.random.randint(0, 2, (48, 1)).astype("float32")

question, passage = keras.Input((4, 6)), keras.Input((9, 6))
project = layers.Dense(8, activation="tanh")
context = layers.Attention()([project(question), project(passage)])
score = layers.Dense(1, activation="sigmoid")(layers.GlobalAveragePooling1D()(context))
model = keras.Model([question, passage], score)
model.compile(keras.optimizers.Adadelta(1.0), "binary_crossentropy", metrics=[keras.metrics.AUC(name="auc")])
model.fit([questions, passages], relevant, batch_size=16, epochs=3, verbose=0)
print(model.evaluate([questions, passages], relevant, batch_size=16, verbose=0, return_dict=True))
