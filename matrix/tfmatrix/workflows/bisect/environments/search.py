"""The search between two environments, and what its answer must say of them."""

import dataclasses

from tfmatrix.model.bisection import Bisection, Question
from tfmatrix.model.selectors import FILE_KEY
from tfmatrix.report.commands import Commands
from tfmatrix.util.errors import UserError
from tfmatrix.util.units import plural
from tfmatrix.workflows.bisect.boundary import Boundary
from tfmatrix.workflows.bisect.environments.narrowing import Narrower, differing_keys
from tfmatrix.workflows.bisect.environments.rebuilding import CannotRebuild, Ends, names_environments, rebuild_both
from tfmatrix.workflows.bisect.planner import Planner
from tfmatrix.workflows.bisect.searcher import Searcher
from tfmatrix.workflows.bisect.settings import Settings
from tfmatrix.workflows.bisect.tally import Tally
from tfmatrix.workflows.bisect.two_ends import search_between, take_as_reference
from tfmatrix.workflows.bisect.wording import LONGEST_REASON, describe


class EnvironmentSearch:
    def __init__(self, planner: Planner, question: Question) -> None:
        assert question.good is not None
        self._asked = question
        self._asked_of = planner.matrix
        self._originals = {"good": question.good, "bad": question.bad}
        self._warnings: list[str] = []
        self._notes: list[str] = []
        self._is_rebuilt = True
        for end in self._originals.values():
            if "interpreter" in end:
                planner.exact(end)  # This refuses the axes that an interpreter cannot have.
        try:
            self.ends = rebuild_both(planner, question.good, question.bad)
        except CannotRebuild as error:
            if FILE_KEY in question.good | question.bad:
                raise
            self._warnings.append(f"The ends are only run as they are. {error.problem}")
            self._is_rebuilt = False
            self.ends = Ends(planner, planner.exact(question.good), planner.exact(question.bad))

    @classmethod
    def if_asked(cls, planner: Planner, question: Question) -> "EnvironmentSearch | None":
        if names_environments(question.good, question.bad):
            return cls(planner, question)
        if FILE_KEY in question.bad:
            raise UserError("A file needs another end to be held against.", "Name a file or a version with --good.")
        return None

    def boundaries(self, searcher: Searcher) -> list[Boundary]:
        good, bad = self.ends.good, self.ends.bad
        if not self._is_rebuilt:
            return search_between(searcher, good, bad)
        take_as_reference(searcher, good)
        both = searcher.across(good, bad, labels=["the good end, rebuilt", "the bad end, rebuilt"])
        self._check(searcher, "good", searcher.runner.tally(good))
        self._check(searcher, "bad", searcher.runner.tally(bad))
        if not both.is_answer:
            return [both]
        narrower = Narrower(searcher, self.ends.companions)
        boundaries = narrower.boundaries(good, bad)
        count = plural(len(differing_keys(good, bad)), "setting")
        self._notes += [*narrower.notes, f"The two environments differ in {count}."]
        return boundaries

    def completed(self, answer: Bisection, searcher: Searcher) -> Bisection:
        """The answer with what was learnt of the rebuilds, and with the command as the user gave it."""
        plan = dataclasses.replace(searcher.runner.evaluator.plan, matrix=self._asked_of)
        assert answer.question
        asked = dataclasses.replace(answer.question, good=self._asked.good, bad=self._asked.bad)
        answer = dataclasses.replace(
            answer,
            warnings=tuple(self._warnings),
            notes=(*answer.notes, *self._notes, *self.ends.notes),
            command=Commands(plan, answer.scenario).bisect(asked),
        )
        return dataclasses.replace(answer, text=describe(answer))

    def _check(self, searcher: Searcher, side: str, rebuilt: Tally) -> None:
        """An interpreter is run, to see what it does. Of a file, there is only the user's word."""
        if not rebuilt.tries and not rebuilt.untestable:
            return
        end: Settings = self._originals[side]
        if "interpreter" in end:
            name = end["interpreter"]
            original = searcher.try_until_clear(end, f"the {side} end as it is", searcher.rate)
            expected = _conduct(original)
            is_alike = _gist(original) == _gist(rebuilt)
        elif FILE_KEY in end:
            name = end[FILE_KEY]
            expected = "is said to pass" if side == "good" else "is said to fail"
            is_alike = _gist(rebuilt) == ("pass" if side == "good" else "fail")
        else:
            return
        if not is_alike:
            self._warnings.append(
                f"The rebuild of the {side} end does not behave like the original. {name} {expected}, and its rebuild"
                f" {_conduct(rebuilt)}. A rebuild has only the versions, on Linux, with each package from the index."
            )


def _gist(tally: Tally) -> str:
    if tally.untestable:
        return tally.other_failure or tally.untestable.reason
    return "fail" if tally.failures else "pass"


def _conduct(tally: Tally) -> str:
    if tally.untestable:
        return f"gives {tally.untestable.reason[:LONGEST_REASON].rstrip('.')}"
    return "fails" if tally.failures else "passes"
