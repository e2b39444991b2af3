"""Whether an attempt shows the failure that a bisection follows."""

import re
from dataclasses import dataclass

from tfmatrix.model.attempt import Outcome
from tfmatrix.workflows.bisect.search import Seen, Untestable

EXCEPTION_TYPE = re.compile(r"(?:exception|import) (\w+)")


@dataclass
class Follower:
    match: str | None = None
    any_failure: bool = False
    target: Outcome | None = None
    """The first failure seen at the bad end."""

    def see(self, outcome: Outcome, log: str, at_bad_end: bool) -> Seen:
        if outcome.status == "pass":
            return False
        reason = f"{outcome.kind}: {outcome.message}"
        broken_import = outcome.kind == "import"
        if outcome.status != "fail" and not broken_import:
            return Untestable(reason)
        other = Untestable(reason, outcome.signature)
        if self.match and not re.search(self.match, f"{outcome.message}\n{log}", re.M):
            return other
        if self.target is None:
            if not at_bad_end:
                return other
            self.target = outcome
        if same_failure(outcome, self.target):
            return True
        # Neither says anything of the fault: the version cannot even express the script.
        if (broken_import and self.target.kind != "import") or (outcome.cause and outcome.cause.id == "missing-api"):
            return Untestable(reason)
        return True if self.any_failure else other


def same_failure(one: Outcome, other: Outcome) -> bool:
    """Equal signatures, or the same exception from the same line of the user's, however it is worded."""
    if one.signature == other.signature:
        return True
    types = [match and match[0] for match in (EXCEPTION_TYPE.match(each.signature) for each in (one, other))]
    causes = {each.cause.id if each.cause else None for each in (one, other)}
    if "missing-api" in causes and len(causes) > 1:
        return False
    return bool(types[0]) and types[0] == types[1] and one.where == other.where
