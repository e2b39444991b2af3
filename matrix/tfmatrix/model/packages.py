"""What is known of a package by its name."""

from packaging.utils import canonicalize_name

from tfmatrix.util.resources import table


def is_tensorflow(name: str) -> bool:
    distributions = table("packages")["names"]["tensorflow"]
    return canonicalize_name(name) in distributions
