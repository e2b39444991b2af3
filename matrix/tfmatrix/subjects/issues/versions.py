"""The versions that an issue reports: from a field of its form, or else from wherever its text names them."""

import re
from collections.abc import Iterator, Sequence

from tfmatrix.model.issue import ReportedVersions
from tfmatrix.subjects.issues.passages import Passage

MOST_VERSIONS = 3
NAMES = {
    "tensorflow": r"tensorflow(?:[-_](?:cpu|gpu|macos|intel))?(?:\[and-cuda\])?|tf(?:[-_]nightly)?",
    "keras": r"keras(?:[-_]nightly)?",
    "python": r"python",
}
MAJORS = {"tensorflow": "012", "keras": "123", "python": "23"}
NUMBER = r"\d\.\d{1,2}(?:\.\d{1,2})?(?:[-.]?dev\d{8,10}|-?rc\d)?(?!\d)"
ANY_NUMBER = re.compile(rf"(?<![\d.]){NUMBER}")
GIT_DESCRIPTION = re.compile(r"v(?P<tag>\d[\w.]{1,12}(?:-rc\d)?)-(?P<distance>\d{1,7})-g[0-9a-f]+")
NOT_IN_A_NAME = r"(?<![\w./\\-])"
BEFORE_THE_NUMBER = r"(?:\.__version__)?[ '\"]{0,40}(?:version)?(?: is)?[ :=|(~'\"]{0,40}v?"
ANOTHER_PACKAGE = re.compile(
    r"\b(keras|numpy|python|cuda|cudnn|ubuntu|metal|jax|torch)[\w-]{0,9}[ :=]{0,4}v?[\d.]+", re.I
)
ADVICE_IN_A_LOG = re.compile(r"Warning|Error|WARNING|deprecated")
"""Such a line names versions that the reporter does not have."""
ASKED_AT_A_PROMPT = re.compile(r"__version__\)?\n(Out ?\[\d+\]:)?")
DECORATION = re.compile(r"[*`]|</?\w+>")
BACKEND_FIELD = re.compile(r"\W{0,9}(?:keras )?backend\W{1,9}(tensorflow|jax|torch|pytorch)\b", re.I)
OTHER_BACKEND = r"(?:py)?(jax|torch)"
BACKEND_IN_WORDS = re.compile(rf"\b{OTHER_BACKEND}\W{{1,3}}backend|\b(?:backend|with)\W{{1,3}}{OTHER_BACKEND}\b", re.I)
BACKEND_IN_CODE = re.compile(r"""^[^#\n]*KERAS_BACKEND["']\s*(?:\]\s*=|,)\s*["'](\w+)["']""", re.M)


def reported_versions(passages: Sequence[Passage], code: str) -> ReportedVersions:
    """`code` is that of the scripts, which may choose Keras' backend."""
    pythons = _versions_of("python", passages)
    python = ""
    if pythons:
        python = ".".join(pythons[0].split(".")[:2])
    return ReportedVersions(
        tensorflow=_versions_of("tensorflow", passages),
        keras=_versions_of("keras", passages),
        python=python,
        backend=_backend(passages, code),
    )


def _versions_of(package: str, passages: Sequence[Passage]) -> tuple[str, ...]:
    for source in (_in_fields, _in_mentions):
        found = [version for version in source(package, passages) if version[0] in MAJORS[package]]
        if found:
            return _most_exact(found)[:MOST_VERSIONS]
    return ()


def _most_exact(found: list[str]) -> tuple[str, ...]:
    """A text that has both 2.13 and 2.13.0 speaks of one version."""
    distinct = dict.fromkeys(found)
    return tuple(version for version in distinct if not any(other.startswith(f"{version}.") for other in distinct))


def _in_fields(package: str, passages: Sequence[Passage]) -> Iterator[str]:
    """A field is a heading with its answer below, or a line such as `TensorFlow version (see below): 2.4`."""
    title = rf"(?:{NAMES[package]}) version"
    on_one_line = re.compile(rf"\W{{0,9}}{title}(?: ?\([^)]*\))? ?[:|](?P<answer>.*)", re.I)
    for passage in passages:
        is_its_section = re.fullmatch(rf"{title}\W*", passage.heading, re.I)
        lines = list(_plain_lines(passage))
        if is_its_section:
            yield from _in_an_answer(package, " ".join(lines[:3]))
        for line in lines:
            if field := on_one_line.match(line):
                yield from _in_an_answer(package, field["answer"])


def _in_an_answer(package: str, answer: str) -> list[str]:
    def if_it_is_ours(named: re.Match[str]) -> str:
        return named[0] if named[1].lower() == package else ""

    answer = ANOTHER_PACKAGE.sub(if_it_is_ours, answer)
    # A nightly describes itself as `v1.12.1-100714-gd8e55c0`, so a tag counts only with no commits after it.
    tags = [found["tag"] for found in GIT_DESCRIPTION.finditer(answer) if found["distance"] == "0"]
    numbers = ANY_NUMBER.findall(GIT_DESCRIPTION.sub("", answer))
    return numbers or ANY_NUMBER.findall(" ".join(tags))


def _in_mentions(package: str, passages: Sequence[Passage]) -> Iterator[str]:
    """Such as `TF 2.15`, `tensorflow==2.15.1`, or a row of `pip list`. A path in a traceback is none."""
    mention = re.compile(rf"{NOT_IN_A_NAME}(?:{NAMES[package]}){BEFORE_THE_NUMBER}({NUMBER})", re.I)
    for passage in passages:
        lines = [line for line in _plain_lines(passage) if not (passage.is_code and ADVICE_IN_A_LOG.search(line))]
        text = ASKED_AT_A_PROMPT.sub("__version__ ", "\n".join(lines))
        yield from mention.findall(GIT_DESCRIPTION.sub("", text))


def _plain_lines(passage: Passage) -> Iterator[str]:
    for line in passage.lines:
        if line.strip():
            yield DECORATION.sub("", line).strip()


def _backend(passages: Sequence[Passage], code: str) -> str:
    if chosen := BACKEND_IN_CODE.search(code):
        return chosen[1]
    for passage in passages:
        for line in _plain_lines(passage):
            if field := BACKEND_FIELD.match(line):
                return field[1].lower().removeprefix("py")
    return ""


def backends_spoken_of(passages: Sequence[Passage]) -> list[str]:
    """Those that the sentences name, which may be where it fails or where it works."""
    sentences = " ".join(line for passage in passages if not passage.is_code for line in _plain_lines(passage))
    return sorted({"".join(names).lower() for names in BACKEND_IN_WORDS.findall(sentences)})
