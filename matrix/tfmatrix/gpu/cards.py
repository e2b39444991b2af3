"""One cell holds one card at a time, across every run and user on the host."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence

from tfmatrix.gpu.nvml import why_lost
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Card
from tfmatrix.runtime.context import Context
from tfmatrix.util.file_locks import open_host_lock, try_lock


class Cards:
    def __init__(self, context: Context, cards: Sequence[Card]) -> None:
        self.context = context
        self.cards = cards
        self.lost: dict[str, str] = {}
        """Why each card that has stopped answering did so, by its UUID."""

    @contextlib.contextmanager
    def hold(self, model: str) -> Iterator[Card]:
        with contextlib.ExitStack() as stack:
            yield self._wait_for(model, stack)

    def _wait_for(self, model: str, stack: contextlib.ExitStack) -> Card:
        fitting = [card for card in self.cards if card.model == model]
        with contextlib.ExitStack() as waiting:
            for tries in itertools.count():
                for card in fitting:
                    if self._answers(card) and _take(card, stack):
                        return card
                if all(card.uuid in self.lost for card in fitting):
                    break
                if tries == 1:  # A wait of one round is not worth showing.
                    waiting.enter_context(self.context.events.activity(f"Waiting for a free {model}"))
                self.context.stop.sleep(0.5)
        reason = "this host has none"
        if fitting:
            reason = self.lost[fitting[0].uuid]
        problem = f"The {model} does not answer: {reason}. Reset it or restart the host, then use --resume."
        raise CellError(Kind.HOST, problem)

    def _answers(self, card: Card) -> bool:
        if card.uuid not in self.lost:
            reason = why_lost(card)
            if reason:
                self.lost[card.uuid] = reason
        return card.uuid not in self.lost


def _take(card: Card, stack: contextlib.ExitStack) -> bool:
    """Hold a card until `stack` closes, unless another cell holds it."""
    descriptor = open_host_lock(card.uuid)
    if not try_lock(descriptor):
        os.close(descriptor)
        return False
    stack.callback(os.close, descriptor)
    return True
