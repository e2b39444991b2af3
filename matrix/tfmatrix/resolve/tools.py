"""The installers whose versions are fixed in data/packages.toml."""

from tfmatrix.model.lock import Archive
from tfmatrix.util.resources import table


def pinned_tool(key: str) -> Archive:
    facts = table("packages")["portable"][key]
    filename = facts["url"].rpartition("/")[2]
    name = filename.partition("-")[0]
    return Archive(name, filename=filename, **facts)
