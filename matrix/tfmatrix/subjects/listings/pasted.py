"""A list that was copied from a terminal, without what the terminal and the tools printed around it."""

import re

LISTING_COMMAND = re.compile(
    r"(?:^|[\s>$#%!/\\])(?:(?:pip[\d.]*|conda|mamba|micromamba)(?:\.exe)?\s+(?:freeze|list|export|env\s+export)"
    r"|(?:cat|type|get-content)\s+\S+\.(?:txt|ya?ml|lock|toml))(?:\s|$)",
    re.IGNORECASE,
)
IDLE_PROMPT = re.compile(r"(?:\([^()]*\) *)?(?:(?:PS )?[A-Z]:\\[^>]*>|PS /[^>]*>|(?:\[?[\w.-]+@[^=#]*)?[$#%])", re.I)
COLOUR = re.compile(r"\x1b\[[\d;]*m")
CHATTER = re.compile(
    r"```|~~~|\[notice\]|(?:warning|deprecation|note): |you should consider upgrading|you are using pip version"
    r"|using python \S+ environment",
    re.IGNORECASE,
)


def without_the_terminal(text: str) -> str:
    """Such lines become blank, so that every other keeps its number."""
    lines = COLOUR.sub("", text).replace("\N{NO-BREAK SPACE}", " ").split("\n")
    return "\n".join("" if _is_the_terminals(line.strip()) else line for line in lines)


def _is_the_terminals(line: str) -> bool:
    if CHATTER.match(line) or IDLE_PROMPT.fullmatch(line):
        return True
    before_any_comment, _, _ = line.partition(" # ")
    return LISTING_COMMAND.search(before_any_comment) is not None
