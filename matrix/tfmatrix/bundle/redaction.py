"""Removing who and where the reporter is, and their secrets, from text and from records."""

import bisect
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import msgspec

from tfmatrix.bundle import patterns, spellings
from tfmatrix.bundle.private_words import PrivateWords
from tfmatrix.bundle.secret_search import Secret
from tfmatrix.model.kinds import Kind
from tfmatrix.util.files import digest

T = TypeVar("T")

REMOVED = "REDACTED"
SECRETS = "secrets"
HOME_PATHS = "home paths"
NAMES = "user and host names"
ORDINARY_NAMES = {"root", "user", "admin", "ubuntu", "debian", "test", "localhost", "runner", "python", "data", "gpu"}
"""A user or host of such a name is removed before the `@` of an address, but the word is left elsewhere."""
SHORTEST_EVERYWHERE = 5
CELL_ID = re.compile(r"\w(?:[\w.-]*\w)?", re.ASCII)
STRUCTURE = {"environment", "sha256", "status", "kind", "ending", "role", "uuid"}
"""The keys whose values hold a record together, and so stay as they are."""
NAME_KEYS = {"id", "cell", "folder", "reference", "entry"}
"""The keys whose values name files and folders, and so are cleaned as those names are."""
CODE_KEYS = {"scenario", "name", "requires", "forced", "loose", "constraints", "setup", "url", "address"}
"""The keys whose values name scripts and packages, and so are cleaned as code is."""
SIGNATURES_WITH_A_MESSAGE = (f"{Kind.EXCEPTION} ", f"{Kind.IMPORT} ")


@dataclass(frozen=True)
class Removal:
    """Where a secret was. It never holds the secret."""

    sort: str
    place: str


class _Span(NamedTuple):
    start: int
    end: int
    secret: Secret


@dataclass(frozen=True)
class _Rule:
    what: str
    """The heading under which its matches are counted."""
    pattern: re.Pattern[str]
    replacement: str


class Redactor:
    def __init__(self, private: PrivateWords) -> None:
        self.counts: Counter[str] = Counter()
        self.new_ids: dict[str, str] = {}
        """For each cell whose id would give away something that was removed, the id that it gets."""
        self._removals: dict[Removal, None] = {}
        self._secrets = private.secrets
        self._everywhere: list[tuple[Secret, re.Pattern[str]]] = []
        self._after_their_names: list[Secret] = []
        for secret in private.secrets.values():
            if not _is_ordinary(secret.value, private):
                self._everywhere.append((secret, re.compile(spellings.pattern_for(secret.value))))
            elif secret.name:
                self._after_their_names.append(secret)
        values = [secret.value for secret, _ in self._everywhere]
        self._pieces = {is_code: spellings.Pieces(values, with_wordy_ones=not is_code) for is_code in (False, True)}
        self._rules = {is_code: _rules(private, is_code) for is_code in (False, True)}
        self._spans_of_short_texts: dict[tuple[str, bool], list[_Span]] = {}

    def removed(self) -> dict[str, int]:
        """How many of each sort of thing were removed so far, for the sorts that were found."""
        return {what: count for what, count in self.counts.items() if count}

    def removals(self) -> tuple[Removal, ...]:
        return tuple(self._removals)

    def holds_a_secret(self, text: str) -> bool:
        return bool(self._spans(text, is_code=True))

    def text(self, text: str, is_code: bool = False, file: str = "") -> str:
        """In code, a name is replaced only inside a path or an address, since it may also be a variable's.

        `file` is the file that the text is the whole of. Its lines keep their numbers.
        """
        text = self._without_secrets(text, is_code, file, with_lines=True)
        return self._without_names(text, is_code)

    def name(self, name: str) -> str:
        """A file's name loses only secrets, since a user's name in it may also stand in an import."""
        return self._without_secrets(self._with_new_ids(name), is_code=True, file="a file's name")

    def record(self, record: T, file: str = "") -> T:
        """A dataclass like this one, with each of its texts cleaned."""
        document = msgspec.to_builtins(record, str_keys=True)
        return msgspec.convert(self._cleaned(document, "", file), type(record), str_keys=True)

    def field(self, value: str, key: str, file: str = "") -> str:
        """One text, cleaned as it would be under that key of a record."""
        return str(self._cleaned(value, key, file))

    def note_removal(self, sort: str, place: str) -> None:
        self.counts[SECRETS] += 1
        if self.holds_a_secret(sort):
            sort = "a secret"
        if place:
            self._removals[Removal(sort, place)] = None

    def _cleaned(self, value: Any, key: str, file: str) -> Any:
        """`value` is part of a JSON document, in which it stands under `key`."""
        if isinstance(value, dict):
            return {self._cleaned_key(name, key, file): self._cleaned(value[name], name, file) for name in value}
        if isinstance(value, list | tuple):
            # A word among the script's arguments stands under the flag before it.
            keys = [key, *(word if key == "args" else key for word in value)]
            return [self._cleaned(inner, inner_key, file) for inner, inner_key in zip(value, keys, strict=False)]
        if not isinstance(value, str) or key in STRUCTURE:
            return value
        if key == "signature" and value.startswith(SIGNATURES_WITH_A_MESSAGE):
            return _with_a_digest_for_its_message(value)
        secret = self._secrets.get(value)
        if secret and secret.name == key:
            self.note_removal(secret.sort, file)
            return _stand_in(secret)
        value = self._with_new_ids(value)
        if key in NAME_KEYS:
            return self._without_secrets(value, is_code=True, file=file)
        is_code = key in CODE_KEYS
        return self._without_names(self._without_secrets(value, is_code, file), is_code)

    def _cleaned_key(self, name: str, outer_key: str, file: str) -> str:
        if outer_key == "environments":
            return name
        if outer_key == "scenarios":
            return self.field(name, "scenario", file)
        if outer_key in ("sources", "previous"):
            return self.field(name, "id", file)
        return self._with_new_ids(name)

    def _with_new_ids(self, text: str) -> str:
        if not self.new_ids:
            return text
        return CELL_ID.sub(lambda match: self.new_ids.get(match[0], match[0]), text)

    def _without_secrets(self, text: str, is_code: bool, file: str, with_lines: bool = False) -> str:
        spans = self._spans(text, is_code)
        if not spans:
            return text
        line_ends = [match.start() for match in re.finditer("\n", text)]
        parts = []
        position = 0
        for start, end, secret in spans:
            place = file
            if file and with_lines:
                place = f"{file}:{bisect.bisect_left(line_ends, start) + 1}"
            self.note_removal(secret.sort, place)
            parts += [text[position:start], _in_place_of(text[start:end], secret)]
            position = end
        return "".join(parts) + text[position:]

    def _spans(self, text: str, is_code: bool) -> list[_Span]:
        """In order, and with those that overlap made one."""
        is_short = len(text) < spellings.LONGEST_SPELLED_OUT  # The records repeat the same few texts.
        if is_short and (text, is_code) in self._spans_of_short_texts:
            return self._spans_of_short_texts[text, is_code]
        merged: list[_Span] = []
        for span in sorted(self._every_span(text, is_code), key=lambda span: (span.start, -span.end)):
            if merged and span.start < merged[-1].end:
                merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
            else:
                merged.append(span)
        if is_short:
            self._spans_of_short_texts[text, is_code] = merged
        return merged

    def _every_span(self, text: str, is_code: bool) -> Iterator[_Span]:
        for secret, pattern in self._everywhere:
            for match in pattern.finditer(text):
                yield _Span(*match.span(), secret)
        for start, end, value in self._pieces[is_code].spans(text):
            yield _Span(start, end, self._secrets[value])
        for secret in self._after_their_names:
            if secret.value in text:
                for match in _after_its_name(secret).finditer(text):
                    yield _Span(*match.span("value"), secret)
        if "@" in text:
            for match in patterns.USER_IN_ADDRESS.finditer(text):
                yield _Span(*match.span(), Secret("", "the credentials in an address"))

    def _without_names(self, text: str, is_code: bool) -> str:
        """This comes after the secrets, since one that holds a name would not be recognised once that was gone."""
        for rule in self._rules[is_code]:
            text, count = rule.pattern.subn(rule.replacement, text)
            self.counts[rule.what] += count
        return text


def _is_ordinary(value: str, private: PrivateWords) -> bool:
    """A password such as `test` or `keras` cannot go from everywhere, or nothing would run or make sense."""
    if len(value) < SHORTEST_EVERYWHERE or value in ORDINARY_NAMES:
        return True
    return private.vocabulary.issuperset(value.split("."))


def _after_its_name(secret: Secret) -> re.Pattern[str]:
    """In a string shortly after the name, or directly after it in a command or a setting."""
    name = re.escape(re.split(r"[.]", secret.name)[-1].lstrip("-"))
    value = re.escape(secret.value)
    in_a_string = rf"(?s:.{{0,120}}?)[\"'](?={value}[\"'])"
    directly = r"(?:=|: | +(?:= +)?)"
    is_an_expression = rf"{value}[.(\[,)]"
    return re.compile(rf"{name}(?:{directly}(?!{is_an_expression})|{in_a_string})(?P<value>{value})(?!\w)")


def _stand_in(secret: Secret) -> str:
    """A number may stand without quotes, so it stays a number."""
    if secret.value.isdigit():
        return "0"
    if secret.number:
        return f"{REMOVED}{secret.number}"
    return REMOVED


def _in_place_of(text: str, secret: Secret) -> str:
    return _stand_in(secret) + "".join(spellings.LINE_BREAK.findall(text))


def _with_a_digest_for_its_message(signature: str) -> str:
    """A signature's message has lost its numbers and paths, so a secret in it would not be recognised."""
    kind_and_class = " ".join(signature.split()[:2])
    return f"{kind_and_class} {digest(signature, length=8)}"


def _rules(private: PrivateWords, is_code: bool) -> list[_Rule]:
    rules = []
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
