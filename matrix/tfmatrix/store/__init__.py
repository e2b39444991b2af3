"""The stored formats, their migrations, and a run's folder."""
