"""Removing who and where the reporter is, and their secrets, from text and from records."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from tfmatrix.bundle import patterns
from tfmatrix.bundle.private_words import PrivateWords
from tfmatrix.model.kinds import Kind
from tfmatrix.util.files import digest

T = TypeVar("T")

REMOVED = "REDACTED"
SECRETS = "secrets"
HOME_PATHS = "home paths"
NAMES = "user and host names"
ORDINARY_NAMES = {"root", "user", "admin", "ubuntu", "debian", "test", "localhost", "runner", "python", "data", "gpu"}
"""A user or host of such a name is removed before the `@` of an address, but the word is left elsewhere."""
STRUCTURE = {"id", "cell", "environment", "folder", "reference", "sha256", "status", "kind", "ending", "role", "uuid"}
"""The keys whose values hold a record together, and so stay as they are."""
CODE_KEYS = {"scenario", "name", "entry", "requires", "forced", "loose"}
"""The keys whose values name scripts and packages, and so are cleaned as code is."""
SIGNATURES_WITH_A_MESSAGE = (f"{Kind.EXCEPTION} ", f"{Kind.IMPORT} ")


@dataclass(frozen=True)
class _Rule:
    what: str
    """The heading under which its matches are counted."""
    pattern: re.Pattern[str]
    replacement: str


class Redactor:
    def __init__(self, private: PrivateWords) -> None:
        self.counts: Counter[str] = Counter()
        self._rules_for_prose = _rules(private, is_code=False)
        self._rules_for_code = _rules(private, is_code=True)

    def removed(self) -> dict[str, int]:
        """How many of each sort of thing were removed so far, for the sorts that were found."""
        return {what: count for what, count in self.counts.items() if count}

    def text(self, text: str, is_code: bool = False) -> str:
        """In code, a name is replaced only inside a path or an address, since it may also be a variable's."""
        rules = self._rules_for_prose
        if is_code:
            rules = self._rules_for_code
        for rule in rules:
            text, count = rule.pattern.subn(rule.replacement, text)
            self.counts[rule.what] += count
        return text

    def record(self, record: T) -> T:
        """A dataclass like this one, with each of its texts cleaned."""
        document = msgspec.to_builtins(record, str_keys=True)
        return msgspec.convert(self._cleaned(document, key=""), type(record), str_keys=True)

    def _cleaned(self, value: Any, key: str) -> Any:
        """`value` is part of a JSON document, in which it stands under `key`."""
        if isinstance(value, dict):
            return {inner_key: self._cleaned(inner, inner_key) for inner_key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self._cleaned(inner, key) for inner in value]
        if not isinstance(value, str) or key in STRUCTURE:
            return value
        if key == "signature" and value.startswith(SIGNATURES_WITH_A_MESSAGE):
            return _with_a_digest_for_its_message(value)
        return self.text(value, is_code=key in CODE_KEYS)


def _with_a_digest_for_its_message(signature: str) -> str:
    """A signature's message has lost its numbers and paths, so the patterns would not know a secret in it."""
    kind_and_class = " ".join(signature.split()[:2])
    return f"{kind_and_class} {digest(signature, length=8)}"


def _rules(private: PrivateWords, is_code: bool) -> list[_Rule]:
    """Secrets go first, since one that holds a name would not be recognised once the name was gone."""
    rules = []
    if private.secrets:
        any_secret = "|".join(map(re.escape, _longest_first(private.secrets)))
        rules.append(_Rule(SECRETS, re.compile(any_secret), REMOVED))
    rules.append(_Rule(SECRETS, patterns.TOKEN, REMOVED))
    rules.append(_Rule(SECRETS, patterns.QUOTED_SECRET, rf"\g<lead>{REMOVED}"))
    if not is_code:
        rules.append(_Rule(SECRETS, patterns.BARE_SECRET, rf"\g<lead>{REMOVED}"))

    if private.home != "/":
        own_home = rf"(?<![\w./]){re.escape(private.home)}(?![\w.-])"
        rules.append(_Rule(HOME_PATHS, re.compile(own_home), "~"))
    rules.append(_Rule(HOME_PATHS, patterns.ANY_HOME, "~"))

    for user in _longest_first(private.users):
        rules.append(_Rule(NAMES, _name_pattern(user, is_code), "USER"))
    for host in _longest_first(private.hosts):
        rules.append(_Rule(NAMES, _name_pattern(host, is_code), "HOST"))
    return rules


def _longest_first(words: Iterable[str]) -> list[str]:
    """One word may hold another, and must then be removed whole."""
    return sorted(words, key=len, reverse=True)


def _name_pattern(name: str, is_code: bool) -> re.Pattern[str]:
    word = re.escape(name)
    before_an_at_sign = rf"(?<![\w.-]){word}(?=@)"
    after_a_slash_or_at_sign = rf"(?<=[/@]){word}(?![\w-])"
    as_a_whole_word = rf"(?<![^\W_]){word}(?![^\W_])"
    if len(name) == 1 or name.lower() in ORDINARY_NAMES:
        return re.compile(before_an_at_sign)
    if is_code:
        return re.compile(f"{after_a_slash_or_at_sign}|{before_an_at_sign}")
    return re.compile(as_a_whole_word)
