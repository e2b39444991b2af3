"""The parts of the pytest plugin that are loaded only once it meets a matrix file."""
