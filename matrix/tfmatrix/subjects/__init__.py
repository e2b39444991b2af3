"""What a target is (a script, a module, a notebook or a suite), what it needs, and how it starts."""
