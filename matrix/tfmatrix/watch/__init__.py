"""Running one process of a cell under a watchdog."""
