"""What is known of a package by its name."""

from packaging.utils import canonicalize_name

from tfmatrix.util.resources import table

OLD_PYTHONS = ("2.7", "3.5")
"""A cell gets one of these only if it is asked for, or if its script is in Python 2's syntax."""
PYTHONS = tuple(f"3.{minor}" for minor in range(6, 20))
"""Those that an environment's file may mean, oldest first. The last few do not exist yet."""


def is_tensorflow(name: str) -> bool:
    distributions = table("packages")["names"]["tensorflow"]
    return canonicalize_name(name) in distributions
