"""A bisection between two whole environments, each given as a file or an interpreter."""
