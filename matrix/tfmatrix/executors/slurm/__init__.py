"""Attempts as Slurm jobs, one each. This host builds the environments and keeps the records; a node only runs."""
