"""Finding where a failure begins. `driver` is the way in.

`search`, `belief`, `tally` and `subsets` are pure, and know nothing of TensorFlow.
"""
