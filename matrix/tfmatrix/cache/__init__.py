"""The size of the cache and of its images: what they hold, and what goes first."""
