"""The old generator of images."""

from parts import FIXED

if FIXED:
    from tensorflow.keras.preprocessing.image import ImageDataGenerator
else:
    from keras.preprocessing.image import ImageDataGenerator

ImageDataGenerator()
