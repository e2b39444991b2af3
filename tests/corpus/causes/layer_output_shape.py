"""The shape of a layer's output, as an attribute of the layer."""

from parts import FIXED, compiled

layer = compiled().layers[0]
print(layer.output.shape if FIXED else layer.output_shape)
