"""Plumbing that knows nothing of cells: errors, files, units and versions."""
