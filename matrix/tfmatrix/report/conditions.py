"""The shortest true condition on the axes under which some cells fail and the others do not. Pure.

A condition is a list of terms, any of which may hold. A term gives some axes the values that they may have.
Sets of cells are bit masks, which keeps ten thousand cells quick.
"""

import functools
import itertools
import operator
from collections.abc import Iterable, Mapping, Sequence

ABSENT = "(none)"
MOST_TERMS = 8
LONGEST_SEARCH = 4
Term = dict[str, tuple[str, ...]]


class Conditions:
    def __init__(self, cells: Sequence[Mapping[str, str]], keys: Sequence[str]) -> None:
        """`keys` is in order of preference: of two axes that say the same, the earlier is used."""
        self.cells = [{key: cell.get(key, ABSENT) for key in keys} for cell in cells]
        self.everything = (1 << len(cells)) - 1
        self.masks: dict[str, dict[str, int]] = {key: {} for key in keys}
        for number, cell in enumerate(self.cells):
            for key, value in cell.items():
                self.masks[key][value] = self.masks[key].get(value, 0) | 1 << number
        self.keys = [key for key in keys if len(self.masks[key]) > 1]
        self.independent = list(self.keys)
        for key in reversed(self.keys):
            others = [each for each in self.independent if each != key]
            if self._distinct(others) == self._distinct(self.independent):
                self.independent = others

    def _distinct(self, keys: Sequence[str]) -> int:
        return len({tuple(cell[key] for key in keys) for cell in self.cells})

    def covered(self, term: Term) -> int:
        either = (_union(self.masks[key][value] for value in values) for key, values in term.items())
        return functools.reduce(operator.and_, either, self.everything)

    def find(self, failing: int) -> list[Term] | None:
        """None if there is no short condition."""
        terms: list[Term] = []
        left = failing
        while left:
            seed = self.cells[(left & -left).bit_length() - 1]
            candidates = [self._term(seed, keys, failing) for keys in self._separating(seed, failing)]
            if not candidates or len(terms) == 3 * MOST_TERMS:
                return None
            terms.append(max(candidates, key=lambda term: ((self.covered(term) & left).bit_count(), -len(term))))
            left &= ~self.covered(terms[-1])
        for term in list(terms):
            if not self.covered(term) & ~_union(self.covered(other) for other in terms if other is not term):
                terms.remove(term)
        return terms if len(terms) <= MOST_TERMS else None

    def _separating(self, seed: Mapping[str, str], failing: int) -> list[Sequence[str]]:
        """The smallest sets of axes whose values in `seed` rule out every cell that did not fail."""

        def is_safe(keys: Iterable[str]) -> bool:
            return not self.covered({key: (seed[key],) for key in keys}) & ~failing

        if not is_safe(self.keys):
            return []
        for size in range(LONGEST_SEARCH + 1 if len(self.keys) <= 16 else 3):
            if found := list(itertools.islice(filter(is_safe, itertools.combinations(self.keys, size)), 20)):
                return list(found)
        kept = list(self.keys)
        for key in reversed(self.keys):
            if is_safe(each for each in kept if each != key):
                kept.remove(key)
        return [kept]

    def _term(self, seed: Mapping[str, str], keys: Sequence[str], failing: int) -> Term:
        """Leaving an axis out claims all of its values, so one stays in unless the term was tried at each."""
        while True:
            term = self._widened({key: (seed[key],) for key in keys}, failing)
            covered = self.covered(term)
            untried = (
                key
                for key in self.independent
                if key not in term and not all(mask & covered for mask in self.masks[key].values())
            )
            untried = (key for key in untried if not self._follows(key, term, covered))
            if (lacking := next(untried, None)) is None:
                return term
            keys = [key for key in self.keys if key in keys or key == lacking]

    def _follows(self, key: str, term: Term, covered: int) -> bool:
        """Whether the term settles this axis already, as naming a card settles the device."""
        return any(
            other not in self.independent
            and self.covered({other: values}) & ~self.covered(self.values(key, covered)) == 0
            for other, values in term.items()
        )

    def _widened(self, term: Term, failing: int) -> Term:
        for key in term:
            for value in self.masks[key]:
                parts = itertools.product(*(((value,) if each == key else values) for each, values in term.items()))
                masks = (self.covered({k: (v,) for k, v in zip(term, part, strict=True)}) for part in parts)
                if value not in term[key] and all(mask and not mask & ~failing for mask in masks):
                    term[key] += (value,)
        return term

    def values(self, key: str, cells: int) -> Term:
        return {key: tuple(value for value, mask in self.masks[key].items() if mask & cells)}

    def moved_with(self, key: str, term: Term) -> list[str]:
        """The other axes that could stand in for `key` in this term, and pick the very same cells."""
        covered, rest = self.covered(term), {k: v for k, v in term.items() if k != key}
        around = self.covered(rest)
        # An axis that some of these cells lack, as CPU cells lack CUDA, has not moved: it follows from the device.
        others = (each for each in self.keys if each not in term and ABSENT not in self.values(each, around)[each])
        return [each for each in others if self.covered(rest | self.values(each, covered)) == covered != around]


def _union(masks: Iterable[int]) -> int:
    return functools.reduce(operator.or_, masks, 0)
