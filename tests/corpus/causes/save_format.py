"""The format as an argument of save."""

from parts import FIXED, compiled

if FIXED:
    compiled().save("model.keras")
else:
    compiled().save("model", save_format="tf")
