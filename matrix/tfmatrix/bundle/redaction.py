"""Removing who and where the reporter is, and their secrets, from everything that is packed."""

import contextlib
import getpass
import itertools
import os
import platform
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tfmatrix.model.plan import Plan
from tfmatrix.sources.settings import read_sources
from tfmatrix.util.files import digest

REMOVED = "REDACTED"
SECRET_NAME = r"(?:token|secret|passw(?:or)?d|api[_-]?key|access[_-]?key|private[_-]?key|credentials?|auth)(?![a-z])"
TOKENS = re.compile(
    r"\b(?:gh[pousr]_|github_pat_|glpat-|hf_|pypi-|sk-|xox[abprs]-|npm_|AIza|ya29\.)(?=[\w-]*[A-Z0-9])[\w-]{16,}"
    r"|\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"
    r"|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?"
    r"|(?<=://)[^/@\s\"']{1,500}(?=@)"
    r"|(?<=[Bb]earer )[\w.~+/=-]{12,}|(?<=: Basic )[\w+/=]{12,}"
)
QUOTED_SECRET = re.compile(
    rf"({SECRET_NAME}\w{{0,20}}[\"']?\]?\s{{0,4}}[=:,]\s{{0,4}}[\"'])[^\"'\s]{{8,}}(?=[\"'])", re.I
)
BARE_SECRET = re.compile(rf"({SECRET_NAME}\w{{0,20}}(?:=|: | ))(?=[\w.~+/-]*\d)[\w.~+/=-]{{12,}}", re.I)
HOMES = re.compile(r"(?<![\w.])(?:/mnt/[a-z]/Users|/home|/Users)/[^/\s\"':]+|\b[A-Z]:\\+Users\\+[^\\\s\"']+")
ORDINARY_NAMES = {"root", "user", "admin", "ubuntu", "debian", "test", "localhost", "runner", "python", "data", "gpu"}
"""A user or host of such a name is removed from paths and addresses, but the word is left in sentences."""
STRUCTURE = {"id", "cell", "environment", "folder", "reference", "sha256", "status", "kind", "ending", "role", "uuid"}


class Redactor:
    def __init__(self, plan: Plan, scripts: Iterable[str]) -> None:
        """A secret that is recognised anywhere, by its name, is removed everywhere."""
        self.counts: Counter[str] = Counter()
        variables = [(name, value) for cell in plan.cells for name, value in cell.axes.items()]
        words = plan.matrix.options.args
        variables += [*itertools.pairwise(words), *(word.partition("=")[::2] for word in words)]
        variables += [
            (match[1], match[0].removeprefix(match[1])) for code in scripts for match in QUOTED_SECRET.finditer(code)
        ]
        secrets = {
            v for name, v in (*os.environ.items(), *variables) if re.search(SECRET_NAME, name, re.I) and len(v) >= 6
        }
        for index in read_sources().indexes:
            secrets.update(part for part in re.findall(r"://[^/@:]*:([^/@]{4,})@", index))
        self._secrets = _any_of(secret for secret in secrets if not secret.startswith(("/", "-")))
        home = str(Path.home())
        self._home = re.compile(rf"(?<![\w./]){re.escape(home)}(?![\w.-])") if home != "/" else None
        paths = " ".join(scenario.folder for scenario in plan.scenarios.values())
        users = {match.rpartition("/")[2] for match in HOMES.findall(paths)} | {Path(home).name}
        with contextlib.suppress(KeyError, OSError):
            users.add(getpass.getuser())
        hosts = {name for whole in (plan.host.name, platform.node()) for name in (whole, whole.partition(".")[0])}
        self._names = {"USER": users - {""}, "HOST": hosts - {""}}

    def text(self, text: str, is_code: bool = False) -> str:
        """In code, a name is replaced only inside a path or an address, since it may also be a variable's."""
        text = self._replace("secrets", self._secrets, REMOVED, text)
        text = self._replace("secrets", TOKENS, REMOVED, text)
        text = self._replace("secrets", QUOTED_SECRET, rf"\1{REMOVED}", text)
        if not is_code:
            text = self._replace("secrets", BARE_SECRET, rf"\1{REMOVED}", text)
        for pattern in (self._home, HOMES):
            text = self._replace("home paths", pattern, "~", text)
        for label, names in self._names.items():
            for name in sorted(names, key=len, reverse=True):
                word = re.escape(name)
                anywhere = len(name) > 1 and name.lower() not in ORDINARY_NAMES
                in_path = (
                    rf"(?<=[/@]){word}(?![\w-])|(?<![\w.-]){word}(?=@)" if anywhere else rf"(?<![\w.-]){word}(?=@)"
                )
                whole = rf"(?<![^\W_]){word}(?![^\W_])" if anywhere and not is_code else in_path
                text = self._replace("user and host names", re.compile(whole), label, text)
        return text

    def _replace(self, what: str, pattern: re.Pattern[str] | None, replacement: str, text: str) -> str:
        if pattern is None:
            return text
        text, count = pattern.subn(replacement, text)
        self.counts[what] += count
        return text

    def document(self, value: Any, key: str = "") -> Any:
        """A JSON document. The words that hold it together stay as they are."""
        if isinstance(value, dict):
            return {name: self.document(inner, name) for name, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self.document(inner, key) for inner in value]
        if not isinstance(value, str) or key in STRUCTURE:
            return value
        if key == "signature" and value.startswith(("exception ", "import ")):  # it has a message, too altered to clean
            return f"{' '.join(value.split()[:2])} {digest(value, length=8)}"
        return self.text(value, is_code=key in ("scenario", "name", "entry", "requires", "forced", "loose"))


def _any_of(texts: Iterable[str]) -> re.Pattern[str] | None:
    ordered = sorted(texts, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, ordered))) if ordered else None
