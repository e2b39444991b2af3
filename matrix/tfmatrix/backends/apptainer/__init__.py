"""The Apptainer backend."""
