"""Telling the kinds of file apart by what they hold, since people save them under any name."""

import re
import textwrap

from tfmatrix.subjects.listings import conda, locks, pip_list
from tfmatrix.subjects.listings.listing import Listing

COMMENT = re.compile(r"(^|\s)#.*")


def read_listing(text: str, file_name: str) -> Listing:
    if locks.is_lock(text):
        return locks.read_lock(text, file_name)
    if conda.is_environment_file(text):
        return conda.read_environment_file(textwrap.dedent(text), file_name)
    lines = _whole_lines(text)
    if conda.is_conda_list(text, lines):
        return conda.read_conda_list(lines, file_name)
    if pip_list.is_pip_list(lines):
        return pip_list.read_pip_list(lines, file_name)
    return Listing({str(number): line.strip() for number, line in lines.items()})


def _whole_lines(text: str) -> dict[int, str]:
    """The lines without comments, joined where one ends in a backslash, by the number of the line that ends each."""
    whole_lines = {}
    beginning = ""
    written_lines = [*text.split("\n"), ""]  # The empty one ends a last line that has a backslash.
    for number, written in enumerate(written_lines, 1):
        line = beginning + COMMENT.sub("", written).strip()
        beginning = ""
        if line.endswith("\\"):
            beginning = line.removesuffix("\\") + " "
        elif line.strip():
            whole_lines[number] = line
    return whole_lines
