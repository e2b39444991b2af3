"""The names that the parts of `crossload` share."""

SAVED_BY = "saved_by"
"""The axis of a loading cell, which says in which environment its model was saved."""
SAVED_FOLDER = "saved"
"""In an attempt of a saving cell, the files that the script wrote."""
EVEN_AT_HOME = "This is the environment that saved it, so check that both scripts predict on the same inputs."
"""It ends the message of such a mismatch."""
