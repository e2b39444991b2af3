"""The shortest true condition on the axes under which some cells fail and the others do not.

A condition is a list of terms, any of which may hold. A term gives some axes the values that they may have.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence

Term = dict[str, tuple[str, ...]]
CellSet = int
"""Bit n is set if the set holds cell n. Bit masks keep ten thousand cells quick."""

ABSENT = "(none)"
"""The value of an axis in a cell that lacks it."""
MOST_TERMS = 8
MOST_TERMS_BEFORE_PRUNING = 3 * MOST_TERMS
MOST_CANDIDATES = 20
MANY_AXES = 16
LONGEST_SEARCH = 4
"""Every set of up to this many axes is tried."""
LONGEST_SEARCH_AMONG_MANY = 2


def holds(cells: CellSet, number: int) -> bool:
    return bool(cells >> number & 1)


def _is_within(cells: CellSet, others: CellSet) -> bool:
    return not cells & ~others


def _first_of(cells: CellSet) -> int:
    lowest_bit = cells & -cells
    return lowest_bit.bit_length() - 1


def _without(keys: Iterable[str], unwanted: str) -> list[str]:
    return [key for key in keys if key != unwanted]


def _term_for(cell: Mapping[str, str], keys: Iterable[str]) -> Term:
    """The term that gives each of these axes the cell's value."""
    return {key: (cell[key],) for key in keys}


class Conditions:
    def __init__(self, cells: Sequence[Mapping[str, str]], keys: Sequence[str]) -> None:
        """`keys` is in order of preference: of two axes that say the same, the earlier is used."""
        self._cells = [_with_every_axis(cell, keys) for cell in cells]
        self._all_cells = (1 << len(cells)) - 1
        self._cells_with = {key: self._cells_by_value(key) for key in keys}
        self.keys = [key for key in keys if len(self._cells_with[key]) > 1]
        """The axes that vary."""
        self._independent = self._independent_keys()

    def _cells_by_value(self, key: str) -> dict[str, CellSet]:
        cells_with: dict[str, CellSet] = {}
        for number, cell in enumerate(self._cells):
            value = cell[key]
            cells_with[value] = cells_with.get(value, 0) | 1 << number
        return cells_with

    def _independent_keys(self) -> list[str]:
        """The axes that are left after dropping each one whose value follows from the others."""
        independent = self.keys
        combinations = self._count_combinations(independent)
        for key in reversed(self.keys):
            others = _without(independent, key)
            if self._count_combinations(others) == combinations:
                independent = others
        return independent

    def _count_combinations(self, keys: Sequence[str]) -> int:
        combinations = set()
        for cell in self._cells:
            combinations.add(tuple(cell[key] for key in keys))
        return len(combinations)

    def tried(self, key: str) -> list[str]:
        """Every value that some cell has on this axis."""
        return list(self._cells_with[key])

    def values_in(self, key: str, cells: CellSet) -> tuple[str, ...]:
        """The values that these cells have on this axis."""
        return tuple(value for value, having in self._cells_with[key].items() if having & cells)

    def covered(self, term: Term) -> CellSet:
        """The cells in which the term holds."""
        covered = self._all_cells
        for key, values in term.items():
            allowed = 0
            for value in values:
                allowed |= self._cells_with[key][value]
            covered &= allowed
        return covered

    def find(self, failing: CellSet) -> list[Term] | None:
        """The terms that together cover exactly the failing cells, or None if there is no short condition."""
        terms: list[Term] = []
        unexplained = failing
        while unexplained:
            term = self._best_term(unexplained, failing)
            if term is None or len(terms) == MOST_TERMS_BEFORE_PRUNING:
                return None
            terms.append(term)
            unexplained &= ~self.covered(term)
        terms = self._pruned(terms)
        if len(terms) > MOST_TERMS:
            return None
        return terms

    def _best_term(self, unexplained: CellSet, failing: CellSet) -> Term | None:
        """Of the terms that hold in the first unexplained cell, the one that explains most, and then the shortest."""

        def merit(term: Term) -> tuple[int, int]:
            explained = self.covered(term) & unexplained
            return explained.bit_count(), -len(term)

        seed = self._cells[_first_of(unexplained)]
        candidates = [self._grown_term(seed, keys, failing) for keys in self._separating_axes(seed, failing)]
        return max(candidates, key=merit, default=None)

    def _pruned(self, terms: list[Term]) -> list[Term]:
        """Drop each term whose cells the other terms cover."""
        kept = terms
        for term in terms:
            others = [other for other in kept if other is not term]
            covered_by_others = 0
            for other in others:
                covered_by_others |= self.covered(other)
            if _is_within(self.covered(term), covered_by_others):
                kept = others
        return kept

    def _separating_axes(self, seed: Mapping[str, str], failing: CellSet) -> list[Sequence[str]]:
        """The smallest sets of axes whose values in `seed` rule out every cell that did not fail."""

        def separates(keys: Sequence[str]) -> bool:
            return _is_within(self.covered(_term_for(seed, keys)), failing)

        if not separates(self.keys):
            return []
        longest = LONGEST_SEARCH
        if len(self.keys) > MANY_AXES:
            longest = LONGEST_SEARCH_AMONG_MANY
        for size in range(longest + 1):
            separating = filter(separates, itertools.combinations(self.keys, size))
            found: list[Sequence[str]] = list(itertools.islice(separating, MOST_CANDIDATES))
            if found:
                return found

        # Larger sets are too many to try, so this begins with every axis and drops those that are not needed.
        needed = self.keys
        for key in reversed(self.keys):
            others = _without(needed, key)
            if separates(others):
                needed = others
        return [needed]

    def _grown_term(self, seed: Mapping[str, str], keys: Sequence[str], failing: CellSet) -> Term:
        """Leaving an axis out claims all of its values, so one stays in unless the term was tried at each."""
        while True:
            term = self._widened(_term_for(seed, keys), failing)
            untried = self._untried_axis(term)
            if untried is None:
                return term
            keys = [key for key in self.keys if key in keys or key == untried]

    def _untried_axis(self, term: Term) -> str | None:
        """The first axis that the term leaves out although it was not tried at each of that axis's values."""
        covered = self.covered(term)
        for key in self._independent:
            if key in term:
                continue
            is_fully_tried = len(self.values_in(key, covered)) == len(self._cells_with[key])
            if not is_fully_tried and not self._settles(term, key):
                return key
        return None

    def _settles(self, term: Term, key: str) -> bool:
        """Whether the term settles this axis already, as naming a card settles the device."""
        values_seen = self.values_in(key, self.covered(term))
        cells_with_those = self.covered({key: values_seen})
        for other, values in term.items():
            if other not in self._independent and _is_within(self.covered({other: values}), cells_with_those):
                return True
        return False

    def _widened(self, term: Term, failing: CellSet) -> Term:
        """Give each axis every further value with which the term still holds only failures."""
        widened = dict(term)
        for key in term:
            for value in self._cells_with[key]:
                if value not in widened[key] and self._always_failed(widened | {key: (value,)}, failing):
                    widened[key] += (value,)
        return widened

    def _always_failed(self, term: Term, failing: CellSet) -> bool:
        """Whether each combination of the term's values ran, and failed wherever it ran."""
        for values in itertools.product(*term.values()):
            combination = dict(zip(term, values, strict=True))
            cells = self.covered(_term_for(combination, term))
            if not cells or not _is_within(cells, failing):
                return False
        return True

    def moved_with(self, key: str, term: Term) -> list[str]:
        """The other axes that could stand in for `key` in this term, and pick the very same cells."""
        rest = {other: term[other] for other in _without(term, key)}
        covered = self.covered(term)
        covered_by_rest = self.covered(rest)
        if covered == covered_by_rest:
            return []
        stand_ins = []
        for other in self.keys:
            # An axis that some of these cells lack, as CPU cells lack CUDA, has not moved: it follows from the device.
            if other in term or ABSENT in self.values_in(other, covered_by_rest):
                continue
            substituted = rest | {other: self.values_in(other, covered)}
            if self.covered(substituted) == covered:
                stand_ins.append(other)
        return stand_ins


def _with_every_axis(cell: Mapping[str, str], keys: Sequence[str]) -> dict[str, str]:
    return {key: cell.get(key, ABSENT) for key in keys}
