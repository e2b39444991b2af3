"""A pointer of Git LFS in place of the model."""

from parts import FIXED, compiled

if FIXED:
    compiled().save("model.h5")
else:
    with open("model.h5", "w") as file:
        file.write("oid sha256:0123\nsize 12345\n")
compiled().load_weights("model.h5")
