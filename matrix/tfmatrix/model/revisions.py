"""A commit or a nightly of a pure-Python package, which a cell imports in place of the installed release."""

from tfmatrix.model.axis_groups import AxisGroup

REVISION_AXIS = AxisGroup.VARIABLE.key("TFMATRIX_REVISION")
"""Its value, such as `keras@3422977a5e01`, names a folder inside the run's `revisions`."""
REVISIONS = "revisions"


def revision_name(package: str, revision: str) -> str:
    return f"{package}@{revision}"
