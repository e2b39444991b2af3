"""Gathering the secrets of a run from all that it holds, before anything is cleaned."""

import base64
import contextlib
import functools
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING

from tfmatrix.bundle import patterns
from tfmatrix.bundle.python_pairs import PythonSource
from tfmatrix.bundle.secret_names import OF_PUBLIC_NOISE, Pair, Suspicion, looks_random, suspicion_of
from tfmatrix.bundle.text_pairs import NEARBY, pairs_in_text, without_its_scheme
from tfmatrix.runtime.cache_folder import default_cache
from tfmatrix.util.nesting import is_too_deep, parse_toml

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

SETTINGS_SUFFIXES = {
    *("", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".config", ".env", ".properties", ".gin", ".xml"),
    *(".sh", ".bash", ".mk", ".c", ".cc", ".cpp", ".cu", ".h", ".py"),
}
"""Any other text is read as prose, since it may be data."""
RANDOM_WORD = re.compile(r"(?<![\w+-])[A-Za-z0-9_+-]{20,200}={0,2}(?![\w+-])")
NAME_OF_A_SETTING = re.compile(r"^[ \t]*(?:export )?[A-Za-z_]\w*=(?=[^=\s])", re.MULTILINE)
MOST_RANDOM_WORDS = 10
"""A text with more of them is encoded data, or a list of ids."""
SHORTEST_FROM_THE_SCANNER = 8
MOST_GROWTH = 100
"""How many times longer a YAML file may become when its aliases are written out."""


@dataclass(frozen=True)
class Secret:
    value: str
    sort: str
    """What it is, in words that may be shown."""
    name: str = ""
    """The name that it was given, if that is how it was found."""
    number: int = 0
    """It tells apart the values of one axis, whose cells would otherwise become the same."""


class SecretSearch:
    def __init__(self) -> None:
        self.found: dict[str, Secret] = {}
        self.identifiers: set[str] = set()
        """The names that the Python code uses."""
        self._long_flags: dict[str, str] = {}

    def file(self, name: str, text: str) -> None:
        path = PurePath(name.lower())
        if path.suffix == ".py" or "python" in text.partition("\n")[0]:
            self.python(text)
            return
        self.text(text, is_prose=path.suffix not in SETTINGS_SUFFIXES)
        self.document(_parsed(path.suffix, text), with_random_words=True)
        if len(text.split()) == 1:
            self.pairs([Pair(path.stem, text.strip(), Suspicion.UNLESS_WORDS)])

    def file_of_credentials(self, name: str, text: str) -> None:
        self.file(name, text)
        self.text(text, is_prose=False)
        without_names = NAME_OF_A_SETTING.sub("", text)
        self.pairs(Pair("key", word) for word in re.split(r"[\s,:\"']+", without_names))
        if len(text.split()) == 1 and not re.search(r"[=:{]", text.strip().rstrip("=")):
            self.pairs([Pair("secret", text.strip())])

    def python(self, code: str) -> None:
        try:
            source = PythonSource(code)
            self.pairs(source.pairs())
        except (SyntaxError, RecursionError):
            self.text(code, is_prose=False)
            return
        self.identifiers |= source.identifiers()
        self._long_flags |= source.short_flags()
        self.known_forms(code)
        for command in source.commands:
            self.text(command, is_prose=False)
        for string, lead in source.strings():
            self.pairs(pairs_in_text(string, is_prose=True))
            self.random_words(string, lead)
            if string.lstrip().startswith("{"):
                self.document(_parsed(".json", string))
        for comment in source.comments():
            self.pairs(pairs_in_text(comment, is_prose=True))
            self.random_words(comment)

    def text(self, text: str, is_prose: bool) -> None:
        self.known_forms(text)
        self.pairs(pairs_in_text(text, is_prose))
        if not is_prose:
            self.random_words(text)

    def command(self, text: str) -> None:
        """In a shell, a value without quotes ends at the first space, and the command goes on."""
        self.text(text, is_prose=True)
        self.random_words(text)

    def arguments(self, words: Sequence[str]) -> None:
        """Call this after the scripts have been searched, since they say what a short flag stands for."""
        for flag, value in itertools.pairwise(["", *words]):
            if flag.startswith("-") and "=" not in flag:
                self.pairs([Pair(self._long_flags.get(flag, flag), value)])
            name, _, assigned = value.partition("=")
            self.pairs([Pair(name, assigned)])
            self.random_words(value, lead=flag)

    def document(self, document: object, with_random_words: bool = False) -> None:
        """Search each text in what was read from JSON, YAML or TOML, or is written as such."""
        entries = dict.fromkeys(_entries(document))
        self.pairs(entries)
        self.text("\n".join(entry.value for entry in entries), is_prose=True)
        if with_random_words:
            self.random_words("\n".join(f"{entry.name} {entry.value}" for entry in entries))

    def record(self, document: object) -> None:
        """Search the texts of one of tfmatrix's own files, whose keys say nothing of secrets."""
        texts = dict.fromkeys(entry.value for entry in _entries(document))
        self.text("\n".join(texts), is_prose=True)

    def pairs(self, pairs: Iterable[Pair]) -> None:
        for pair in pairs:
            if pair.is_secret:
                self._add(Secret(pair.value.strip(), f"the value of {pair.name}", pair.name))

    def known_forms(self, text: str) -> None:
        """The scanner knows the tokens of several hundred services. It checks none of them over the network."""
        data = text.encode(errors="replace")
        for finding in _scanner().scan(data):
            if finding.visible and len(finding.secret) >= SHORTEST_FROM_THE_SCANNER:
                rule = finding.rule_id.partition(".")[2]
                self._add(Secret(finding.secret, f"what the scanner's rule {rule} finds"))
        for match in patterns.TOKEN.finditer(text):
            self._add(Secret(match[0], "a token"))
        for match in patterns.PRIVATE_KEY.finditer(text):
            for line in re.findall(r"[A-Za-z0-9+/]{12,}=*", match["lines"].replace("\\n", " ")):
                if looks_random(line):
                    self._add(Secret(line, "a private key"))

    def random_words(self, text: str, lead: str = "") -> None:
        """A key may be passed without a name. A hexadecimal word is left, since it is usually a hash."""
        matches = [match for match in RANDOM_WORD.finditer(text) if _is_mixed_noise(match[0])]
        if len(matches) > MOST_RANDOM_WORDS:
            return
        for match in matches:
            line_start = text.rfind("\n", 0, match.start()) + 1
            before = f"{lead} {text[line_start : match.start()]}"[-NEARBY:]
            if not OF_PUBLIC_NOISE.search(before):
                self._add(Secret(match[0], "a random word"))

    def _add(self, secret: Secret) -> None:
        self.found.setdefault(secret.value, secret)
        # A script may print what it decodes, and a Basic header holds a user and a password.
        with contextlib.suppress(ValueError):
            decoded = base64.b64decode(secret.value, validate=True).decode("ascii")
            password = decoded.rpartition(":")[2]
            if decoded.isprintable() and len(password) >= SHORTEST_FROM_THE_SCANNER:
                self.found.setdefault(password, Secret(password, secret.sort))


def _is_mixed_noise(word: str) -> bool:
    """A model's name, such as `bert_en_uncased_L-12_H-768_A-12`, has no long run of noise."""
    for run in re.split(r"[_+=-]", word):
        has_both_cases = run not in (run.lower(), run.upper())
        if len(run) >= 16 and has_both_cases and len(set(run)) >= 12 and looks_random(run):
            return True
    return False


@functools.cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    # Compiling the rules takes five seconds, and loading them again half of one.
    return Scanner(Rules(cache_dir=default_cache() / "secret-rules"))


def _parsed(suffix: str, text: str) -> object:
    """None for any other kind of file, or one that is not valid or too deep. Its lines are searched in any case."""
    import yaml

    document = None
    with contextlib.suppress(ValueError, RecursionError, yaml.YAMLError):
        if suffix == ".json":
            document = json.loads(text)
        elif suffix == ".toml":
            document = parse_toml(text)
        elif suffix in (".yaml", ".yml"):
            # This loader makes nothing but texts, lists and tables.
            documents = list(yaml.load_all(text, yaml.BaseLoader))
            document = _written_out(documents, most_characters=MOST_GROWTH * len(text))
    return None if is_too_deep(document) else document


def _written_out(document: object, most_characters: int) -> object:
    """A copy without YAML's aliases. Raises ValueError if it holds itself, or if they multiply without end."""
    copy = io.StringIO()
    for piece in json.JSONEncoder().iterencode(document):
        copy.write(piece)
        if copy.tell() > most_characters:
            raise ValueError("its aliases stand for too much")
    return json.loads(copy.getvalue())


def _entries(value: object, name: str = "", at_most: Suspicion = Suspicion.CERTAIN) -> Iterator[Pair]:
    if isinstance(value, dict):
        if isinstance(value.get("name"), str) and "value" in value:
            yield from _entries(value["value"], value["name"])
        for key, inner in value.items():
            yield from _entries_under(name, str(key), inner)
    elif isinstance(value, list | tuple):
        for before, inner in itertools.pairwise([None, *value]):
            if isinstance(before, str) and re.fullmatch(r"--[\w.-]+", before):
                yield from _entries(inner, before)
            else:
                yield from _entries(inner, name, at_most)
    elif isinstance(value, str) or type(value) is int:
        yield Pair(name, without_its_scheme(str(value).strip()), at_most)


def _entries_under(outer: str, key: str, value: object) -> Iterator[Pair]:
    """`key` under `wandb` says more than `key` alone, and so does `openai` under `api_keys`."""
    if outer and key.lower() in ("key", "token", "pass", "value", "default"):
        return _entries(value, f"{outer}.{key}")
    if suspicion_of(outer) and not suspicion_of(key):
        return _entries(value, f"{outer}.{key}", Suspicion.IF_RANDOM)  # A user's name may stand beside the secret.
    return _entries(value, key)
