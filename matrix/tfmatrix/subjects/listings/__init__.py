"""Readers of the files in which other tools describe an environment. Each gives lines as pip would take them."""
