"""Judging a value by its look, and by the name that it was given."""

import enum
import functools
import itertools
import re
from dataclasses import dataclass


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ALWAYS_SECRET = re.compile(
    r"\w*(?:passw(?:or)?d|passphrase|passcode|passwort|secret|credential|(?:api|access|private|auth|license)key)s?"
    r"|(?:\w*db|pg|sql|user|admin|smtp|ssh|ftp)(?:pass|pwd?)|pwd?|pswd|pword|creds?|authorization"
)
OFTEN_SECRET = re.compile(r"\w*token|tok|auth|oauth|bearer|jwt|pat|pass|psk|pin|otp|cookies?|sas|sessionid")
SOMETIMES_SECRET = re.compile(
    r"\w*keys?|tokens|sig|signature|session|sid|salt|hmac|licen[cs]e|login|dsn|\w*hook|code|api|wandb|kaggle|comet"
)
OF_A_SERVICE = _words(
    "api access secret private auth oauth bearer refresh client app account license licence subscription admin "
    "encryption signing service storage bot ssh db database sql mysql postgres redis mongo smtp mail email ftp proxy "
    "aws azure gcp gcs s3 minio hf hub huggingface wandb kaggle comet neptune mlflow clearml dagshub roboflow ngc "
    "openai anthropic gemini github gh gitlab slack telegram discord ngrok pypi"
)
"""Beside `key`, `token` or `pass`, these leave no doubt."""
OF_LANGUAGE = _words(
    "pad padding bos eos sos eot unk unknown oov cls sep mask start end stop special next prev last first blank "
    "image class word forward backward"
)
"""Beside `token` or `pass`, these speak of a model."""
ABOUT_A_SECRET = _words(
    "file filename path dir folder name names env var type kind len length size count limit index idx id ids field "
    "column col prompt pattern regex url uri endpoint host user username mode method format label list dataset data "
    "required enabled error message msg help provider"
)
"""`token_file` and `secret_name` hold no secret themselves."""
OF_PUBLIC_NOISE = re.compile(
    r"hash|sha\d|sha\b|md5|checksum|digest|commit|revision|fingerprint|etag|uuid|drive|gdown|docs\.google|youtu"
    r"|(?<![a-z])ids?(?![a-z])|alphabet|chars|vocab|smiles",
    re.IGNORECASE,
)
"""Near one of these, a random word names a file or a version, and the script needs it."""
HINT = re.compile(
    r"pass|pw|pswd|secret|cred|key|tok|auth|bearer|jwt|pat(?!h)|psk|pin|otp|cookie|sas|sig|session|sid|salt|hmac"
    r"|licen|login|dsn|hook|code|api|wandb|kaggle|comet|://|curl|wget|sql|zip|7z|redis"
)
"""Text without one of these, in lower case, holds no secret's name. Most lines of a log can thus be passed over."""

NO_VALUES = _words("true false none null nil yes no on off required optional auto default str string bearer basic")
PLACEHOLDER = re.compile(r"\$\{.*|\$\(.*|\$[A-Za-z_]+|\{.*\}|<.*>|\[.*\]|%\(?\w*\)?s|[\W_x]*|.*REDACTED.*", re.DOTALL)
PATH = re.compile(r"(?:~|\.{0,2})/[\w./@ -]*|[\w./-]+\.(?:json|txt|ya?ml|toml|ini|cfg|pem|key|env|py|csv|pkl|pickle)")
WORDY = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+)(?:[ _./:-]?(?:[A-Z]?[a-z]{2,}|[A-Z]{2,})|[_:/-]\d{1,2})*+")
ONE_WORD = re.compile(r"[\w+/=.~:-]+", re.ASCII)
HEXADECIMAL = re.compile(r"[0-9a-f-]+|[0-9A-F-]+")
SHORTEST_RANDOM = 12
SHORTEST_NUMBER = 6


class Suspicion(enum.IntEnum):
    NONE = 0
    IF_RANDOM = 1
    """Such as `key`, which more often is a dictionary's."""
    UNLESS_WORDS = 2
    """Such as `token`, which may be a piece of a sentence."""
    CERTAIN = 3


@dataclass(frozen=True)
class Pair:
    name: str
    value: str
    at_most: Suspicion = Suspicion.CERTAIN
    """Lower where it is not sure that the value belongs to the name."""

    @property
    def is_secret(self) -> bool:
        suspicion = min(suspicion_of(self.name), self.at_most)
        value = self.value.strip()
        if not suspicion or PLACEHOLDER.fullmatch(value):
            return False
        if looks_random(value) and not _is_a_place(value):
            return True
        if suspicion == Suspicion.IF_RANDOM or _says_nothing(value, self.name):
            return False
        if suspicion == Suspicion.UNLESS_WORDS:
            return len(value) >= SHORTEST_NUMBER and " " not in value and not _is_ordinary(value)
        return True


@functools.lru_cache(maxsize=2**14)
def suspicion_of(name: str) -> Suspicion:
    words = [word.lower() for word in re.findall(r"s3|[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    suspicions = [_suspicion_at(words, place) for place in range(len(words))]
    suspicion = max(suspicions, default=Suspicion.NONE)
    if suspicion == Suspicion.IF_RANDOM and OF_PUBLIC_NOISE.search(name) and OF_A_SERVICE.isdisjoint(words):
        return Suspicion.NONE
    is_a_variable = name.removeprefix("env.").isupper()
    if suspicion == Suspicion.UNLESS_WORDS and is_a_variable and words[-1] in ("token", "pass"):
        return Suspicion.CERTAIN
    return suspicion


def _suspicion_at(words: list[str], place: int) -> Suspicion:
    word = words[place]
    before = set(words[:place])
    after = set(words[place + 1 :])
    if ALWAYS_SECRET.fullmatch(word) or (word in ("key", "token", "pass", "pat") and before & OF_A_SERVICE):
        suspicion = Suspicion.CERTAIN
    elif OFTEN_SECRET.fullmatch(word) and not before & OF_LANGUAGE and after <= OF_A_SERVICE:
        suspicion = Suspicion.UNLESS_WORDS
    elif OFTEN_SECRET.fullmatch(word) or SOMETIMES_SECRET.fullmatch(word):
        suspicion = Suspicion.IF_RANDOM
    else:
        return Suspicion.NONE
    if after & ABOUT_A_SECRET:
        return Suspicion.IF_RANDOM
    return suspicion


def looks_random(value: str) -> bool:
    """Whether a machine made up this word, or a long part of it."""
    if not ONE_WORD.fullmatch(value):
        return False
    has_both_cases = value not in (value.lower(), value.upper())
    has_few_breaks = len(re.findall(r"[_./:-]", value)) * 8 < len(value)
    may_be_one_run = HEXADECIMAL.fullmatch(value) or (has_both_cases and has_few_breaks)
    if may_be_one_run and _is_random_run(value):
        return True
    return any(map(_is_random_run, re.split(r"[_./:=-]", value)))


def _is_random_run(run: str) -> bool:
    """Words change between letters, capitals and digits far less often than noise does."""
    if len(run) < SHORTEST_RANDOM:
        return False
    if HEXADECIMAL.fullmatch(run):
        return bool(re.search(r"\d", run) and re.search(r"[a-fA-F]", run))
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", run)
    in_words = sum(len(piece) for piece in pieces if _could_be_a_word(piece))
    numbers = sum(map(str.isdigit, pieces))
    is_choppy = len(run) < len(pieces) * 3.2 or numbers >= 4
    if in_words > len(run) * 0.6 and not is_choppy:
        return False
    neighbours = sum(ord(second) - ord(first) == 1 for first, second in itertools.pairwise(run))
    is_an_alphabet = neighbours > len(run) * 0.8
    return len(pieces) >= 4 and not is_an_alphabet


def _could_be_a_word(piece: str) -> bool:
    has_a_vowel = re.search(r"[aeiouy]", piece, re.IGNORECASE)
    is_hard_to_say = re.search(r"[^aeiouy]{5}", piece, re.IGNORECASE)
    return len(piece) >= 3 and bool(has_a_vowel) and not is_hard_to_say


def _is_a_place(value: str) -> bool:
    """A path or an address, in which a random part does not make the whole a secret."""
    return "://" in value or bool(PATH.fullmatch(value) and re.search(r"/[a-z]{3,}/|\.[a-z]{2,6}$", value))


def _says_nothing(value: str, name: str) -> bool:
    """A switch, a small number, a path, the next flag, or the name of the variable that holds the secret."""
    if value.lower() in NO_VALUES or value.lower() == name.lower().lstrip("-"):
        return True
    if re.fullmatch(r"[-+]?\d*\.\d+(?:e[-+]?\d+)?|--[a-z-]+(?:=.*)?|-[a-z]", value):
        return True
    if value.lstrip("-").isdigit():
        return len(value) < SHORTEST_NUMBER
    if PATH.fullmatch(value) or "://" in value:
        return True
    is_a_variable = re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+|[a-z_]+(?:\.[a-z_]+)+", value)
    return bool(is_a_variable) and bool(suspicion_of(value))


def _is_ordinary(value: str) -> bool:
    """A word or two. Three words with hyphens between them are more likely a passphrase."""
    if not WORDY.fullmatch(value) or ALWAYS_SECRET.search(value.lower()):
        return False
    return value.count("-") < 2 and not re.search(r"[a-zA-Z]{16}", value)
