"""The last pass: pysource-minimize tries every way that Python's grammar has to say less.

It asks about one candidate at a time. To keep every core busy, it is told at once that each one fails, while the
candidate starts to run. If one holds after all, the library begins again, and is given the answers that are known.
"""

import ast
import contextlib
from collections import deque
from concurrent.futures import Future

from pysource_minimize import minimize

from tfmatrix.shrinking import names
from tfmatrix.shrinking.edits import nodes_in, parse
from tfmatrix.workflows.reduce.search import Progress


class _WrongGuess(Exception):
    """A candidate holds which the library was told does not."""


def minimise_syntax(progress: Progress) -> None:
    asker = _Asker(progress)
    while True:
        with contextlib.suppress(_WrongGuess):
            asker.run()
            return


class _Asker:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._source = progress.best.source
        self._vocabulary = _vocabulary_of(self._source)
        self._answers = {self._source: True}
        self._guessed: deque[Future[bool]] = deque()

    def run(self) -> None:
        self._guessed.clear()
        minimize(self._source, self._answer, retries=0)
        self._check_guesses(leaving=0)

    def _answer(self, text: str) -> bool:
        source = f"{text.rstrip()}\n"
        if source in self._answers:
            return self._answers[source]
        if not self._is_worth_a_run(source):
            self._answers[source] = False
            return False
        candidate = self._progress.with_source(source)
        future = self._progress.trials.submit(candidate)
        if not future.done():
            self._guessed.append(future)
            self._check_guesses(leaving=self._progress.trials.width)
            return False
        holds = future.result()
        if holds:
            self._check_guesses(leaving=0)
            self._progress.take(candidate)
        self._answers[source] = holds
        return holds

    def _check_guesses(self, leaving: int) -> None:
        while len(self._guessed) > leaving:
            if self._guessed.popleft().result():
                for later in self._guessed:
                    later.cancel()
                raise _WrongGuess

    def _is_worth_a_run(self, source: str) -> bool:
        """The library also renames variables and empties texts, which makes a script no shorter and harder to read."""
        return self._progress.guard.allows(source) and _vocabulary_of(source) <= self._vocabulary


def _vocabulary_of(source: str) -> set[str]:
    tree = parse(source)
    constants = {repr(node.value) for node in nodes_in(tree, ast.Constant)}
    return names.words_in(tree) | constants | _complaints_in(tree)


def _complaints_in(tree: ast.Module) -> set[str]:
    """Each counts as one word, since a message with other values in it would mislead."""
    messages = [check.msg for check in nodes_in(tree, ast.Assert)]
    messages += [statement.exc for statement in nodes_in(tree, ast.Raise)]
    return {ast.unparse(message) for message in messages if message}
