"""From the description of an environment to the exact files that make it."""
