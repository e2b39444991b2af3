"""What a target is, what it needs, and how it starts. Each kind has a module in `kinds/` and a line in `table.py`."""
