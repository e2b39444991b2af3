"""Names and their values in any text: settings, shell commands, notebook magics, addresses, comments and logs."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from tfmatrix.bundle.secret_names import HINT, OF_PUBLIC_NOISE, Pair, Suspicion, suspicion_of

PASSWORD = "password"
NAME = re.compile(r"(?<![\w-])-{0,2}[A-Za-z_][\w.-]{0,80}")
_QUOTED = r"[bfru]{0,2}\\?(?P<quote>\"{3}|'{3}|[\"'`])(?P<quoted>(?:\\.|.){1,4000}?)\\?(?P=quote)"
_BARE = r"(?P<bare>[^\s\"'`]{1,4000})"
_VALUE = rf"(?:(?:Bearer|Basic|Token|bearer|token) +)?(?:{_QUOTED}|{_BARE})"
_END_OF_A_NAME = r"\\?[\"']?\]?(?:\[\d*\])?[ \t]*"
_ANNOTATION = r"(?::[ \t]*\w+[ \t]*(?==))?"
_SIGN = r"(?P<sign>[:?+]?=>?|:-?|>|,(?= ?[\"']))"
ASSIGNED = re.compile(rf"{_END_OF_A_NAME}{_ANNOTATION}{_SIGN}[ \t]*{_VALUE}")
SPACED = re.compile(rf"(?P<sign>[ \t]+(?:is[ \t]+|was[ \t]+)?)(?![=:]){_VALUE}")
SETS_A_VARIABLE = re.compile(r"(?:\b(?:env|set_env|setenv|setx?|define)(?: -\w+)?|\b(?:machine|login) \S+)\s+$", re.I)
BEGINS_A_SETTING = re.compile(r"\s*(?:[!%]?(?:export|env)\s+)?")
AUTHORIZATION = re.compile(r"(?:Bearer|Basic|Token) +")
END_OF_A_BARE_VALUE = re.compile(r"[,;&)\]}<\\]")
EXPRESSION = re.compile(r"[A-Za-z_][\w.]*[(\[].*")
LONG_WORD = re.compile(r"[\w+/=-]{16,}", re.ASCII)
NEARBY = 60
BETWEEN_LISTED_WORDS = re.compile(r"""\\?["'], ?\\?["']""")
"""A command may be a list of words, as in the message of a subprocess that has failed."""

_WORD = r"[\"']?(?P<value>(?<=')[^']+|(?<=\")[^\"]+|[^\s\"']+)"
_NOTE_OF_A_LOGIN = r"\b(?:login|credentials?|creds|user(?:name)? ?/ ?pass\w*)[*_]*:[*_ ]+"
"""A user and a password may follow it, as in `login: me / secret`."""
PASSWORDS_WITHOUT_A_NAME = tuple(
    re.compile(form)
    for form in (
        r"://[^/@:\s]{0,200}:(?!\d+(?:/|\s|$))(?P<value>[^\s\"']{1,500})@(?=[\w{$\[])",
        r"\b(?:curl|wget)\b.{0,400}?\s(?:-u|--user|-U|--proxy-user)[ =]?[\"']?[^\s:]*:(?P<value>[^\s\"']+)",
        rf"\b(?:sshpass|login|mongo\w*)\b(?: [^|;&]{{0,200}}?)? -p ?{_WORD}",
        rf"\b(?:mysql\w*|mariadb|7za?|unrar)\b[^|;&]{{0,200}}? -p(?! ){_WORD}",
        rf"\b(?:un)?zip\b[^|;&]{{0,200}}? -P ?{_WORD}",
        rf"(?i){_NOTE_OF_A_LOGIN}`?[\w.@-]+`?(?: / |:(?!//))`?(?P<value>[^\s`\"']+)",
        rf"\bredis-cli\b[^|;&]{{0,200}}? -a {_WORD}",
        rf"\becho {_WORD}[\"']? *\|.{{0,200}}(?:login|sudo -S|-stdin|--with-token)",
    )
)
TOKENS_IN_ADDRESSES = (
    re.compile(r"://(?P<value>[^/@:\s\"']{16,500})(?::[^/@\s]{0,20})?@"),
    re.compile(r"://[^\s\"']{0,100}?hooks?\b[^\s\"'/]{0,50}/(?:[a-z]{1,12}/)*(?P<value>[\w@/-]{16,})"),
    re.compile(r"://[^\s\"'/]+/t/(?P<value>[\w-]{16,})/"),
)


def pairs_in_text(text: str, is_prose: bool) -> Iterator[Pair]:
    """In prose, such as a log, a word after `password:` may only be the rest of the sentence."""
    joined = re.sub(r"[ \t]\\\r?\n\s*", " ", text)
    for line in dict.fromkeys(joined.splitlines()):
        if HINT.search(line.lower()):
            yield from _named_values(line, is_prose)
            yield from _values_known_by_their_place(line)
            if BETWEEN_LISTED_WORDS.search(line):
                yield from _values_known_by_their_place(BETWEEN_LISTED_WORDS.sub(" ", line))


def _named_values(line: str, is_prose: bool) -> Iterator[Pair]:
    for match in NAME.finditer(line):
        name = match[0]
        if not suspicion_of(name):
            continue
        before = line[max(0, match.start() - NEARBY) : match.start()]
        if given := ASSIGNED.match(line, match.end()):
            yield from _assigned(name, given, is_prose)
            if not is_prose and given["bare"] and BEGINS_A_SETTING.fullmatch(before):
                yield from _rest_of_the_line(name, given)
        elif given := SPACED.match(line, match.end()):
            is_a_whole_setting = not is_prose and not before.strip() and given.end() == len(line)
            is_sure = name.startswith("-") or is_a_whole_setting or bool(SETS_A_VARIABLE.search(before))
            yield from _spaced(name, given, is_sure)
        yield from _random_words_after(name, line, match.end())


def _assigned(name: str, given: re.Match[str], is_prose: bool) -> Iterator[Pair]:
    at_most = Suspicion.CERTAIN
    if "," in given["sign"]:
        at_most = Suspicion.IF_RANDOM
    if given["quoted"]:
        yield Pair(name, without_its_scheme(given["quoted"]), at_most)
        return
    ends_the_line = not given.string[given.end() : given.end() + NEARBY].strip()
    is_a_sentence = is_prose and given["sign"] in (":", ">") and not ends_the_line
    if is_a_sentence:
        at_most = Suspicion.UNLESS_WORDS
    if not EXPRESSION.fullmatch(given["bare"]):
        yield from _bare(name, given["bare"], at_most)


def _spaced(name: str, given: re.Match[str], is_sure: bool) -> Iterator[Pair]:
    value = given["quoted"] or given["bare"]
    at_most = Suspicion.IF_RANDOM
    if is_sure:
        at_most = Suspicion.CERTAIN
    elif suspicion_of(name) == Suspicion.CERTAIN and re.search(r"\d", value) and "=" not in value.rstrip("="):
        at_most = Suspicion.UNLESS_WORDS
    if given["quoted"]:
        yield Pair(name, value, at_most)
    elif not EXPRESSION.fullmatch(value):
        yield from _bare(name, value, at_most)


def _bare(name: str, word: str, at_most: Suspicion) -> Iterator[Pair]:
    """Without quotes, a `;` or a `&` may end the value, or be part of it."""
    first_part = END_OF_A_BARE_VALUE.split(word)[0]
    yield Pair(name, first_part, at_most)
    if "%" in first_part:
        yield Pair(name, unquote(first_part), at_most)
    whole = word.rstrip(",;&)]}\\")
    is_more_than_a_value = re.search(r"[,;&][\w.-]+=|</", whole)
    if not is_more_than_a_value:
        yield Pair(name, whole, at_most)


def _rest_of_the_line(name: str, given: re.Match[str]) -> Iterator[Pair]:
    """In a file of settings, a password may have spaces and brackets in it."""
    rest = re.split(r"\s#", given.string[given.start("bare") :])[0].strip()
    is_a_command_or_code = re.search(r"\s(?:[\w.-]+=|&&|\||python|\./)|[(\[][\"')]|;\s|\s\S+\.(?:sh|py)\b", rest)
    if not is_a_command_or_code:
        yield Pair(name, rest)


def _random_words_after(name: str, line: str, start: int) -> Iterator[Pair]:
    """Such as `wandb login --relogin ...`, or a comment that says whose key this is."""
    for word in LONG_WORD.finditer(line, start, start + 4000):
        if word.start() > start + NEARBY or OF_PUBLIC_NOISE.search(line, start, word.start() + 8):
            return
        if " " in line[start : word.start()] and "/" not in line[start : word.start()] and "=" not in word[0][:-2]:
            yield Pair(name, word[0], Suspicion.IF_RANDOM)


def _values_known_by_their_place(line: str) -> Iterator[Pair]:
    for form in PASSWORDS_WITHOUT_A_NAME:
        for match in form.finditer(line):
            yield Pair(PASSWORD, match["value"])
            yield Pair(PASSWORD, unquote(match["value"]))
    for form in TOKENS_IN_ADDRESSES:
        for match in form.finditer(line):
            if re.search(r"\d", match["value"]):
                yield Pair("token", match["value"], Suspicion.UNLESS_WORDS)


def without_its_scheme(value: str) -> str:
    """The token in the value of an Authorization header, or else the value itself."""
    if scheme := AUTHORIZATION.match(value):
        return value[scheme.end() :]
    return value
