"""The old tokenizer."""

from parts import FIXED

if FIXED:
    from tensorflow.keras.preprocessing.text import Tokenizer
else:
    from keras.preprocessing.text import Tokenizer

Tokenizer()
