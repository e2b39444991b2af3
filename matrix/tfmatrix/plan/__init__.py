"""From matrix files, flags and targets to cells. Reads the index's lists, and downloads nothing else."""
