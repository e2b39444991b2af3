"""The forms by which a secret or a home folder is recognised."""

import re

_SECRET_WORD = r"(?:token|secret|passw(?:or)?d|api[_-]?key|access[_-]?key|private[_-]?key|credentials?|auth)(?![a-z])"
SECRET_NAME = re.compile(_SECRET_WORD, re.IGNORECASE)
"""Part of the name of a variable or a flag that holds a secret."""

_TOKEN_FORMS = (
    # Services that give their tokens a prefix.
    r"\b(?:gh[pousr]_|github_pat_|glpat-|hf_|pypi-|sk-|xox[abprs]-|npm_|AIza|ya29\.)(?=[\w-]*[A-Z0-9])[\w-]{16,}",
    # An AWS access key.
    r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    # A JSON web token.
    r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}",
    # A private key, even if its end is cut off.
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?",
    # The user and password in an address.
    r"(?<=://)[^/@\s\"']{1,500}(?=@)",
    # The two forms of an Authorization header.
    r"(?<=[Bb]earer )[\w.~+/=-]{12,}",
    r"(?<=: Basic )[\w+/=]{12,}",
)
TOKEN = re.compile("|".join(_TOKEN_FORMS))

QUOTED_SECRET = re.compile(
    rf"(?P<lead>{_SECRET_WORD}\w{{0,20}}[\"']?\]?\s{{0,4}}[=:,]\s{{0,4}}[\"'])(?P<value>[^\"'\s]{{8,}})(?=[\"'])",
    re.IGNORECASE,
)
"""Such as `PASSWORD = "..."` or `os.environ["API_KEY"] = "..."`."""

BARE_SECRET = re.compile(
    rf"(?P<lead>{_SECRET_WORD}\w{{0,20}}(?:=|: | ))(?=[\w.~+/-]*\d)[\w.~+/=-]{{12,}}",
    re.IGNORECASE,
)
"""Such as `token: ...` in a log. The value must hold a digit, or this would match ordinary sentences."""

PASSWORD_IN_ADDRESS = re.compile(r"://[^/@:]*:([^/@]{4,})@")

ANY_HOME = re.compile(r"(?<![\w.])(?:/mnt/[a-z]/Users|/home|/Users)/[^/\s\"':]+|\b[A-Z]:\\+Users\\+[^\\\s\"']+")
"""Anyone's home folder, on Linux, WSL, macOS or Windows."""
