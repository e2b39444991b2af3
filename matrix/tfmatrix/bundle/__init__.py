"""A run as one zip for a bug report, and the way back."""
