"""The numbers in what a script printed, without those that differ for no reason of the computation's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|\.\d+(?:e[-+]?\d+)?|nan\b|inf\b)(?![\d.]*\d)(?P<unit> ?[a-zµ/]+)?",
    re.IGNORECASE,
)
NOT_NUMBERS = re.compile(
    r"""
      \b0x[0-9a-f]+                       # An address.
    | \b\d{4}-\d\d-\d\d\S*                # A date.
    | \b\d+:\d\d(:\d\d)?([.,]\d+)?        # A time of day, or a duration.
    | \bv?\d+(\.\d+){2,}\S*               # A version.
    | \b(shape|dtype|id|name)=(\(.*?\)|'.*?'|\w+)   # What a tensor says of itself.
    | '[^'\s]*:\d+'                       # A tensor's name.
    | (?<![\w)])/\S+                      # A path or a device.
    | ^[DIWEF]\d{4}\ \S*\s+\d+\ \S+\]     # The head of a line of Google's logging.
    """,
    re.IGNORECASE | re.VERBOSE,
)
UNITS = re.compile(
    r"[nuµm]?s|secs?|seconds?|mins?|minutes?|h|hours?|[kmg]i?b|bytes?|[kmg]?flops|\w*/\w+|x", re.IGNORECASE
)
MEASUREMENTS = (
    "time|took|elapsed|duration|second|latency|speed|throughput|per sec|faster|slower|eta|wall"
    "|memory|rss|ram|size|bytes|pid|port|thread|core|cpus?|gpus?|devices?"
    "|version|tensorflow|tf|keras|numpy|python|cuda|cudnn"
)
LABEL_OF_A_MEASUREMENT = re.compile(rf"(?<![a-z])(?:{MEASUREMENTS})s?(?![a-z])", re.IGNORECASE)
LABEL_OF_A_RESULT = re.compile(r"loss|cost|acc|error|mse|mae|auc|score|predict|reward|perplexity", re.IGNORECASE)
CODE_THAT_MEASURES = re.compile(
    r"\btime(it)?\b|clock|perf_counter|monotonic|elapsed|duration|getsize|st_size|sizeof|version|rss|memory|getpid"
    r"|\bid\(|\bhash\(|cpu_count|platform|devices|environ|getenv|argv|\bargs\b",
    re.IGNORECASE,
)
"""On such a line of the script, only a number whose label names a result is taken for one."""
WRAPPER = re.compile(r"np|numpy|tf|tensor|array|float\d+|int\d+")
"""Releases differ in which of these words they print around a number."""


@dataclass(frozen=True)
class Printed:
    text: str
    value: float
    last_place: float
    """What its last digit is worth, by which rounding for print may have moved it. It is 0 for a whole number."""
    label: str
    """The word before it."""


def numbers_in(text: str, source: str) -> list[Printed]:
    """`source` is the line of the script that printed the text."""
    measures = CODE_THAT_MEASURES.search(source) is not None
    numbers = []
    for label, match in _labelled(NOT_NUMBERS.sub(" ", text)):
        unit = (match["unit"] or "").strip()
        names_a_result = LABEL_OF_A_RESULT.search(label) is not None
        if UNITS.fullmatch(unit) or LABEL_OF_A_MEASUREMENT.fullmatch(unit):
            continue
        if not names_a_result and (measures or LABEL_OF_A_MEASUREMENT.search(label)):
            continue
        written = match[0].removesuffix(match["unit"] or "")
        numbers.append(Printed(written, float(written), _last_place(written), _last_word(label)))
    return numbers


def _labelled(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """A number's label is the words before it. The numbers of a list share the label of the first."""
    label = ""
    end_of_previous = 0
    for match in NUMBER.finditer(text):
        between = text[end_of_previous : match.start()]
        if re.search("[A-Za-z]", between):
            label = between
        end_of_previous = match.start("unit") if match["unit"] else match.end()
        yield label, match


def _last_word(label: str) -> str:
    words = [word for word in re.findall(r"[a-z]\w*", label.lower()) if not WRAPPER.fullmatch(word)]
    return words[-1] if words else ""


def _last_place(written: str) -> float:
    exponent = Decimal(written).as_tuple().exponent
    is_whole = written.lstrip("+-").isdigit()
    if is_whole or not isinstance(exponent, int):
        return 0
    # NumPy prints 1.0000 as `1.`, so no more than a hundredth is granted for a number without decimals.
    if written.endswith("."):
        exponent = -2
    return float(Decimal(1).scaleb(min(exponent, 300)))
