"""Which of the differences between two rebuilt environments matter, and the boundary on each."""

from dataclasses import dataclass, field

from tfmatrix.model.selectors import axis_order, is_package
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.bisect.boundary import Boundary
from tfmatrix.workflows.bisect.chain import needed_changes
from tfmatrix.workflows.bisect.searcher import Searcher
from tfmatrix.workflows.bisect.settings import UNSET, Settings, spelled, without_unset

MOST_SETTINGS_IN_A_LABEL = 3


def differing_keys(good: Settings, bad: Settings) -> list[str]:
    keys = [key for key in good | bad if good.get(key) != bad.get(key)]
    return sorted(keys, key=axis_order)


def _mixed(good: Settings, bad: Settings, taken: tuple[str, ...]) -> Settings:
    return without_unset(good | {key: bad.get(key, UNSET) for key in taken})


@dataclass
class Narrower:
    """The good end is known to pass, and the bad one to fail."""

    searcher: Searcher
    companions: set[str]
    notes: list[str] = field(default_factory=list)

    def boundaries(self, good: Settings, bad: Settings) -> list[Boundary]:
        """Those that are answers come first."""
        if good["tensorflow"] != bad["tensorflow"] and (found := self._tensorflow_first(good, bad)):
            return found
        return self._among_all(good, bad)

    def _tensorflow_first(self, good: Settings, bad: Settings) -> list[Boundary]:
        """A TensorFlow seldom works with another's companions, so it is moved with those of its own release."""
        free = self._without_companions(good, bad)
        crossed = free | {"tensorflow": bad["tensorflow"]}
        fails = self.searcher.fails(crossed, f"the good end with TensorFlow {bad['tensorflow']} and what it needs")
        if fails is None:
            return []
        if fails:
            boundary = self.searcher.along(free, "tensorflow", good["tensorflow"], bad["tensorflow"])
            return [boundary] if boundary.is_answer else []

        start = self._as_locked(crossed, differing_keys(good, bad))
        if start == bad:
            return []
        found = self._among_all(start, bad)
        if not found[0].is_answer:
            return found
        at_fault = tuple(boundary.key for boundary in found)
        on_the_good_one = _mixed(good, found[0].bad, at_fault)
        fails = self.searcher.fails(on_the_good_one, f"the good end with {_label(on_the_good_one, at_fault)}")
        if fails is False:
            base = _mixed(free, found[0].bad, at_fault)
            return [*found, self.searcher.along(base, "tensorflow", good["tensorflow"], bad["tensorflow"])]
        if fails is None:
            self.notes.append(f"This holds on TensorFlow {bad['tensorflow']}, and is untested on the good end's.")
        return found

    def _without_companions(self, good: Settings, bad: Settings) -> Settings:
        moving = {*self.companions, "cuda", "cudnn"}
        free = {key: value for key, value in good.items() if key not in moving}
        if not self._can_exist(free | {"tensorflow": bad["tensorflow"]}):
            del free["python"]
        return free

    def _as_locked(self, settings: Settings, keys: list[str]) -> Settings:
        """Each of `keys` that the settings leave open takes the value that it really had."""
        runner = self.searcher.runner
        lock = runner.lock(settings)
        assert lock
        actual = runner.cell(settings).axes | lock.versions | {"python": lock.python}
        return {key: actual[key] for key in (*keys, "python") if key in actual} | settings

    def _among_all(self, good: Settings, bad: Settings) -> list[Boundary]:
        def breaks(taken: tuple[str, ...]) -> bool | None:
            return self.searcher.fails(_mixed(good, bad, taken), f"the good end with {_label(bad, taken)}")

        needed = needed_changes(self._in_an_order_that_installs(good, bad), breaks)
        base = _mixed(good, bad, needed)
        found = [self.searcher.along(base, key, good.get(key, UNSET), bad.get(key, UNSET)) for key in needed]
        answers = [boundary for boundary in found if boundary.is_answer]
        if not answers:
            self.notes.append(f"The good end fails once it has {spelled(bad, needed)}.")
            return found
        # Without one of these nothing could be tested, which is no evidence against it.
        carried = [boundary for boundary in found if boundary.answer.outcome == "untestable-end"]
        if carried:
            listed = spelled(bad, [boundary.key for boundary in carried])
            self.notes.append(f"It could not be tested without {listed}, so that may matter too.")
        spare = [boundary for boundary in found if boundary.answer.outcome == "good-end-fails"]
        return answers + [boundary for boundary in found if boundary not in (*answers, *carried, *spare)]

    def _in_an_order_that_installs(self, good: Settings, bad: Settings) -> list[str]:
        """A package that needs the bad end's Python comes after it, and one that would hold it back comes before."""

        def rank(key: str) -> tuple[bool, bool]:
            can_come_first = self._can_exist(_mixed(good, bad, (key,)))
            can_come_last = self._can_exist(_mixed(bad, good, (key,)))
            return not can_come_first, can_come_last

        return sorted(differing_keys(good, bad), key=rank)

    def _can_exist(self, settings: Settings) -> bool:
        try:
            return self.searcher.runner.cell(settings).skip is None
        except UserError:
            return False


def _label(end: Settings, keys: tuple[str, ...]) -> str:
    if len(keys) <= MOST_SETTINGS_IN_A_LABEL:
        return spelled(end, keys)
    noun = "packages" if all(map(is_package, keys)) else "settings"
    return f"{len(keys)} of the bad end's {noun}"
