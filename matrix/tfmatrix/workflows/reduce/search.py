"""Finding which of many edits a script can take, with several candidates running at once."""

import dataclasses
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from tfmatrix.model.reduction import Candidate
from tfmatrix.shrinking import pruning
from tfmatrix.shrinking.edits import Edit, edited, parse, text_of
from tfmatrix.shrinking.guards import Guard
from tfmatrix.workflows.reduce.trials import Trials

Group = Sequence[Edit]


@dataclass
class Progress:
    """The best candidate so far, and what it takes to find a better one."""

    best: Candidate
    trials: Trials
    guard: Guard
    on_better: Callable[[Candidate], None]

    def take(self, candidate: Candidate) -> None:
        self.best = candidate
        self.on_better(candidate)

    def with_source(self, source: str) -> Candidate:
        return dataclasses.replace(self.best, source=source)

    def offer(self, candidate: Candidate) -> bool:
        """Take the candidate if it holds."""
        if candidate == self.best:
            return True
        holds = self.guard.allows(candidate.source) and self.trials.holds(candidate)
        if holds:
            self.take(candidate)
        return holds

    def apply(self, edits: Group, finish: Callable[[str], str] = str, largest_group: int | None = None) -> bool:
        """Make as many of the edits as hold, and say whether any did. `finish` completes each edited text."""
        before = self.best
        size = largest_group or len(edits) or 1
        groups = [edits[start : start + size] for start in range(0, len(edits), size)]
        _Search(self, finish).run(groups)
        return self.best != before


@dataclass(frozen=True)
class _Running:
    group: Group
    candidate: Candidate
    kept_then: int


class _Search:
    """A group of edits that does not hold is split in two. One that held on an older text is tried on the newer."""

    def __init__(self, progress: Progress, finish: Callable[[str], str]) -> None:
        self._progress = progress
        self._finish = finish
        self._source = progress.best.source
        self._used = pruning.words_read(parse(self._source))
        self._kept: list[Edit] = []
        self._waiting: deque[Group] = deque()
        self._promising: list[Edit] = []
        self._barred: list[Edit] = []
        """The guard refused these, perhaps only because another edit had not yet been made."""
        self._running: dict[Future[bool], _Running] = {}

    def run(self, groups: Sequence[Group]) -> None:
        self._waiting.extend(groups)
        while self._waiting:
            kept_before = len(self._kept)
            self._empty_the_queue()
            if len(self._kept) > kept_before:
                self._waiting.extend([edit] for edit in self._barred)
                self._barred = []

    def _empty_the_queue(self) -> None:
        while self._waiting or self._running or self._promising:
            if self._promising:
                self._waiting.appendleft(self._promising)
                self._promising = []
            while self._waiting and len(self._running) < self._progress.trials.width:
                self._start(self._waiting.popleft())
            finished, _ = wait(self._running, return_when=FIRST_COMPLETED)
            for future in finished:
                self._weigh(self._running.pop(future), future.result())

    def _start(self, group: Group) -> None:
        try:
            candidate = self._candidate_with(group)
        except ValueError:  # Some trees have no text, such as one with a backslash in an f-string's field.
            self._split(group)
            return
        if candidate == self._progress.best:
            return
        if not self._progress.guard.allows(candidate.source):
            if len(group) == 1:
                self._barred += group
            self._split(group)
            return
        future = self._progress.trials.submit(candidate)
        if future in self._running:  # The rest of a group that is running changes nothing more.
            self._split(group)
        else:
            self._running[future] = _Running(group, candidate, len(self._kept))

    def _candidate_with(self, group: Group) -> Candidate:
        tree = edited(self._source, [*self._kept, *group])
        pruning.sweep(tree, self._used)
        return self._progress.with_source(self._finish(text_of(tree)))

    def _weigh(self, tried: _Running, holds: bool) -> None:
        if not holds:
            self._split(tried.group)
        elif tried.kept_then == len(self._kept):
            self._kept += tried.group
            self._progress.take(tried.candidate)
        else:
            self._promising += tried.group

    def _split(self, group: Group) -> None:
        if len(group) > 1:
            middle = len(group) // 2
            self._waiting.extendleft([group[middle:], group[:middle]])
