"""What makes a cell the same cell from one run to the next, while the versions that it follows move."""

from collections.abc import Mapping


def lasting_axes(axes: Mapping[str, str], follows: Mapping[str, str]) -> dict[str, str]:
    """The axes as they were asked for: `nightly` for its version, and nothing for a Python that was not named."""
    lasting = {}
    for key, value in axes.items():
        is_left_to_its_default = follows.get(key) == ""
        if not is_left_to_its_default:
            lasting[key] = follows.get(key, value)
    return lasting
