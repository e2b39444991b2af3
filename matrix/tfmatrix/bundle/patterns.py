"""The forms by which a secret or a home folder is recognised, besides the scanner's."""

import re

_TOKEN_FORMS = (
    # The scanner goes by each service's exact length, and so misses a token that was cut or is of a newer form.
    r"\b(?:gh[pousr]_|github_pat_|glpat-|hf_|pypi-|sk-|xox[abeprs]-|npm_|AIza|ya29\.)(?=[\w-]*[A-Z0-9])[\w-]{16,}",
    # An AWS access key's id, which the scanner reports only beside its secret.
    r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    # A JSON web token.
    r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}",
    # A Telegram bot's token.
    r"(?<!\d)\d{8,10}:AA[\w-]{30,}",
    # An Authorization header.
    r"(?<=[Bb]earer )(?=[\w.~+/=-]*[\dA-Z-])[\w.~+/=-]{12,}",
)
TOKEN = re.compile("|".join(_TOKEN_FORMS))

PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----(?P<lines>(?:(?!-----).){16,10000})", re.DOTALL)
"""It matches even if the key's end is cut off."""

USER_IN_ADDRESS = re.compile(r"(?<=://)(?!git@|REDACTED@)[^/@\s\"']{1,500}(?=@)")
"""With the password, if there is one."""

ANY_HOME = re.compile(r"(?<![\w.])(?:/mnt/[a-z]/Users|/home|/Users)/[^/\s\"':]+|\b[A-Z]:\\+Users\\+[^\\\s\"']+")
"""Anyone's home folder, on Linux, WSL, macOS or Windows."""
