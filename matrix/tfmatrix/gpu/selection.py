"""Which of the host's cards a run may use."""

import os
from collections.abc import Sequence

from tfmatrix.model.plan import Card
from tfmatrix.util.errors import UserError

LONGEST_INDEX = 2
"""A longer number, such as 2080, is part of a model's name."""


def select_cards(cards: Sequence[Card], gpus: Sequence[str], why_none: str) -> tuple[Card, ...]:
    """The cards that `--gpus` names; without it, those that the user's CUDA_VISIBLE_DEVICES leaves."""
    if gpus:
        for word in gpus:
            _require_a_card(word, cards, why_none)
        return _named_by(gpus, cards)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return tuple(cards)
    words = [word.strip() for word in visible.split(",")]
    return _named_by(words, cards)


def _require_a_card(word: str, cards: Sequence[Card], why_none: str) -> None:
    if _named_by([word], cards):
        return
    problem = f"--gpus {word} names no card."
    if not cards:
        raise UserError(problem, f"This host has none: {why_none}")
    listed = "; ".join(f"{card.place} is a {card.model}" for card in cards)
    raise UserError(problem, f"On this host, {listed}.")


def _named_by(words: Sequence[str], cards: Sequence[Card]) -> tuple[Card, ...]:
    named = []
    for card in cards:
        if any(_names(word, card) for word in words):
            named.append(card)
    return tuple(named)


def _names(word: str, card: Card) -> bool:
    if not word:
        return False
    if word == "all":
        return True
    if ":" in word:
        return card.place == word
    if word.isdecimal() and len(word) <= LONGEST_INDEX:
        return card.index == int(word)
    return card.uuid.startswith(word) or word.lower() in card.model.lower()
