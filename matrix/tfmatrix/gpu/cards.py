"""One cell holds one card at a time, across every run and user on the host."""

import contextlib
import os
from collections.abc import Iterator, Sequence

from tfmatrix.gpu.telemetry import why_lost
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.plan import Card
from tfmatrix.runtime.context import Context
from tfmatrix.util.file_locks import open_host_lock, try_lock


class Cards:
    def __init__(self, context: Context, cards: Sequence[Card]) -> None:
        self.context = context
        self.cards = cards
        self.lost: dict[str, str] = {}

    @contextlib.contextmanager
    def hold(self, model: str) -> Iterator[Card]:
        with contextlib.ExitStack() as stack:
            yield self._wait_for(model, stack)

    def _wait_for(self, model: str, stack: contextlib.ExitStack) -> Card:
        fitting = [card for card in self.cards if card.model == model]
        with contextlib.ExitStack() as waiting:
            for round_ in range(2**62):
                for card in fitting:
                    if card.uuid not in self.lost and (reason := why_lost(card)):
                        self.lost[card.uuid] = reason
                    if card.uuid not in self.lost and _take(card, stack):
                        return card
                if all(card.uuid in self.lost for card in fitting):
                    break
                if round_ == 1:
                    waiting.enter_context(self.context.events.activity(f"Waiting for a free {model}"))
                self.context.stop.sleep(0.5)
        reason = self.lost[fitting[0].uuid] if fitting else "this host has none"
        raise CellError(
            "host", f"The {model} does not answer: {reason}. Reset it or restart the host, then use --resume."
        )


def _take(card: Card, stack: contextlib.ExitStack) -> bool:
    descriptor = open_host_lock(card.uuid)
    if not try_lock(descriptor):
        os.close(descriptor)
        return False
    stack.callback(os.close, descriptor)
    return True
