# Building a large functional graph out of plain operators.
import time

from tensorflow import keras

a, b = keras.Input((3,)), keras.Input((3,))
start = time.time()
terms = [a * b for _ in range(2000)]
print("built %d terms in %.1f s" % (len(terms), time.time() - start))
