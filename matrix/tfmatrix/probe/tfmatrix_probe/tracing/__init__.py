"""Looks inside some of a script's steps, for `tfmatrix why`.

Those steps run eagerly. The good cell saves each value that it passes. The bad cell then reports how far its own value
is from that one, and goes on with the good one in its place. So each layer, the loss and the optimizer get the same
input on both sides, and one fault does not show again in all that follows it. A cell that is traced alone reports only
how large its values are.
"""
