"""From a wanted environment to the exact files that make it."""
