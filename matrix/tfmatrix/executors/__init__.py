"""The ways to make one attempt: in a fresh process, in a warm fork, or in a Slurm job."""
