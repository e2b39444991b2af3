"""Finding where a failure begins. `search` and `subsets` are pure, and know nothing of TensorFlow."""
