"""A failure's signature: its kind, and then what tells it from other failures of that kind.

Histories and bisections compare signatures between runs, so their form must not change.
"""

from tfmatrix.model.kinds import Kind


def signature_of(kind: Kind, particular: object) -> str:
    """Such as `crash SIGSEGV`, `exit 3` or `exception TypeError: bad operand`."""
    return f"{kind} {particular}"


def particular_of(signature: str) -> str:
    """All that follows the kind, which for a crash is the signal's name."""
    return signature.partition(" ")[2]


def exception_type(signature: str) -> str:
    """The class's name in the signature of an exception, or nothing if it has none."""
    first_word = particular_of(signature).partition(" ")[0]  # A message follows it, or in a bundle a digest.
    name = first_word.partition(":")[0]
    if name.isidentifier():
        return name
    return ""
