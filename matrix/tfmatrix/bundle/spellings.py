"""Finding a secret again where it was escaped, encoded, wrapped or cut short."""

import base64
import html.entities
import itertools
import re
from collections.abc import Iterable, Iterator

from tfmatrix.bundle.secret_names import looks_random

LINE_BREAK = re.compile(r"\\?\r?\n")
WRAP = r"(?:\\?\r?\n[ \t]*)?"
SHORTEST_ANYWHERE = 8
"""A shorter secret counts only as a whole word."""
LONGEST_SPELLED_OUT = 300
RANDOM_PIECE = 8
WORDY_PIECE = 14
RUN = re.compile(r"[\w+/=.-]{8,}", re.ASCII)


def pattern_for(secret: str) -> str:
    """It matches the secret as an address, JSON, HTML, a shell or Python would write it, and in Base64."""
    if len(secret) > LONGEST_SPELLED_OUT:
        return re.escape(secret)  # Its other spellings are found piece by piece.
    if len(secret) < SHORTEST_ANYWHERE:
        return rf"(?<![^\W_]){''.join(map(_any_spelling, secret))}(?![^\W_])"
    encoded = base64.b64encode(secret.encode(errors="replace")).decode().rstrip("=")
    return f"{WRAP.join(map(_any_spelling, secret))}|{re.escape(encoded)}"


def _any_spelling(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    data = character.encode(errors="replace")
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in data),
        "".join(rf"\\+x{byte:02x}" for byte in data),
        rf"\\+u{code:04x}",
        f"&#0*{code};",
        f"&#x0*{code:x};",
    ]
    if code in html.entities.codepoint2name:
        escapes.append(f"&{html.entities.codepoint2name[code]};")
    escapes += {" ": [r"\+"], "\n": [r"\\+n", r"\r\n"], "\t": [r"\\+t"], "'": ["'\"'\"'", "''"]}.get(character, [])
    return rf"(?:(?i:{'|'.join(escapes)})|\\{{0,4}}{re.escape(character)})"


class Pieces:
    """The parts of secrets that are long enough to be told from anything else."""

    def __init__(self, secrets: Iterable[str], with_wordy_ones: bool) -> None:
        """A piece of a secret that is made of words might be part of a variable's name."""
        self._starts: dict[str, list[tuple[str, int]]] = {}
        self._with_wordy_ones = with_wordy_ones
        for secret in secrets:
            for offset in range(len(secret) - RANDOM_PIECE + 1):
                self._starts.setdefault(secret[offset : offset + RANDOM_PIECE], []).append((secret, offset))

    def spans(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start and the end of each piece in the text, and the secret that it is part of."""
        if not self._starts:
            return
        suspects = {run for run in set(RUN.findall(text)) if self._holds_a_start(run)}
        if not suspects:
            return
        for run in RUN.finditer(text):
            if run[0] in suspects:
                yield from self._spans_in(text, run.start(), run.end())

    def _holds_a_start(self, run: str) -> bool:
        return any(run[start : start + RANDOM_PIECE] in self._starts for start in range(len(run) - RANDOM_PIECE + 1))

    def _spans_in(self, text: str, start: int, end: int) -> Iterator[tuple[int, int, str]]:
        while start + RANDOM_PIECE <= end:
            piece, secret = "", ""
            for candidate, offset in self._starts.get(text[start : start + RANDOM_PIECE], ()):
                rest = candidate[offset:]
                shared = _shared_start(rest, text[start : start + len(rest)])
                if len(shared) > len(piece):
                    piece, secret = shared, candidate
            if piece and self._is_telling(piece, secret):
                yield start, start + len(piece), secret
                start += len(piece)
            else:
                start += 1

    def _is_telling(self, piece: str, secret: str) -> bool:
        if "://" in secret or "PRIVATE KEY" in piece:
            return looks_random(piece.strip("/"))
        is_noise = len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z]", piece)) >= 2
        if is_noise and any(map(looks_random, RUN.findall(secret))):
            return True
        return self._with_wordy_ones and len(piece) >= WORDY_PIECE


def _shared_start(one: str, other: str) -> str:
    equal_pairs = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return "".join(character for character, _ in equal_pairs)
