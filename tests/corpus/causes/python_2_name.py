"""A name that only Python 2 has."""

import os

numbers = range(3) if os.environ.get("FIXED") else xrange(3)  # noqa: F821
