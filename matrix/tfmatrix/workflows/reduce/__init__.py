"""`tfmatrix reduce`: the shortest script that still fails in the same way."""
