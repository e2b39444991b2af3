"""`tfmatrix why`: where a failure begins, and what makes it pass."""
