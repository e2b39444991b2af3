import tensorflow as tf

tf.keras.utils.load_img("photo.png")
