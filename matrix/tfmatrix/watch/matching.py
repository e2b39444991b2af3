"""The process in which a user's patterns are tried. The kernel ends it if one of them does not finish.

It starts without site-packages, so it imports only the standard library and `loss_pattern`.
"""

import json
import re
import signal
import sys

from tfmatrix.watch.loss_pattern import read_loss

SECONDS = 5
"""Of processor time for one question, so that a busy host makes no pattern give up."""
MOST_BYTES = 2**30
OUT_OF_MEMORY = 3


def matching_texts(pattern: re.Pattern[str], texts: list[str]) -> list[int]:
    return [place for place, text in enumerate(texts) if pattern.search(text)]


def losses(pattern: re.Pattern[str], texts: list[str]) -> list[float]:
    read = [read_loss(pattern, text) for text in texts]
    return [loss for loss in read if loss is not None]


QUESTIONS = {"matching_texts": matching_texts, "losses": losses}


def serve() -> None:
    """Each line of input is a question, and gets one line of output. This ends when the runner does."""
    import resource  # The runner imports this module too, and Windows lacks that one.

    _, hard_limit = resource.getrlimit(resource.RLIMIT_AS)
    if hard_limit == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, hard_limit))
    for line in sys.stdin:
        question, pattern, flags, texts = json.loads(line)
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        try:
            answer = QUESTIONS[question](re.compile(pattern, flags), texts)
        except MemoryError:
            sys.exit(OUT_OF_MEMORY)
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(answer), flush=True)
