"""What Slurm's reasons for keeping a job pending mean for it. A reason that is in no row here clears by itself.

The codes are those of https://slurm.schedmd.com/job_reason_codes.html. For a few, squeue prints a sentence instead.
"""

import enum
import re
from dataclasses import dataclass


class Clears(enum.Enum):
    NEVER = enum.auto()
    BY_A_PERSON = enum.auto()
    UNLESS_TOO_BIG = enum.auto()
    """A limit that jobs share. Slurm gives the same reason whether others fill it, or one job alone is over it."""


@dataclass(frozen=True)
class Reason:
    pattern: str
    """It matches the start of what Slurm says."""
    clears: Clears
    advice: str
    grace_seconds: int = 0
    """How long it must last to be believed."""


def _never(pattern: str, change: str, grace_seconds: int = 0) -> Reason:
    return Reason(pattern, Clears.NEVER, f"Under [slurm], {change}.", grace_seconds)


def _by_a_person(pattern: str, advice: str) -> Reason:
    return Reason(pattern, Clears.BY_A_PERSON, advice)


REASONS = (
    _never("PartitionTimeLimit", "lower `time`, or name another `partition`"),
    _never("PartitionConfig", "check `partition`, `cpus`, `memory` and `gpus`"),
    _never("BadConstraints", "check `constraint`, `cpus`, `memory` and `gpus`"),
    _never("MaxMemPerLimit", "lower `memory`, or name another `partition`"),
    _never("AccountNotAllowed|Job's account not", "name an `account` that the `partition` allows"),
    _never("QOSNotAllowed|Job's QOS not permitted", "name a `qos` that the `partition` allows"),
    _never(r"uid \d+ not in group permitted", "name a `partition` that your groups may use"),
    # Healthy jobs can show these two while the controller is out of touch with its accounting database.
    _never("InvalidAccount", "name an `account` that you belong to", grace_seconds=120),
    _never("InvalidQOS", "name a `qos` that your account has", grace_seconds=120),
    _never(r"(QOS|Assoc)Max(WallDuration|\w+Minutes)PerJob", "lower `time`, or name another `qos` or `account`"),
    _never("(QOS|Assoc)MaxCpuPer(Job|Node)", "lower `cpus`, or name another `qos` or `account`"),
    _never("(QOS|Assoc)MaxMem(ory)?Per(Job|Node)", "lower `memory`, or name another `qos` or `account`"),
    _never(r"(QOS|Assoc)Max\w+Per(Job|Node)", "ask for less, or name another `qos` or `account`"),
    _never("QOSMin", "ask for more `cpus`, `memory` or `gpus`, or name another `qos` or `partition`"),
    Reason("DependencyNeverSatisfied", Clears.NEVER, "tfmatrix sets no dependency; ask the administrators what did."),
    Reason(r"Reservation(Deleted|Invalid| \S+ (was deleted|is invalid))", Clears.NEVER, "Check SBATCH_RESERVATION."),
    _by_a_person("JobHeldUser", "Release them with `scontrol release`."),
    _by_a_person("JobHeldAdmin|JobHoldMaxRequeue|.*requeued.* (held|special)", "Ask an administrator to release them."),
    _by_a_person("PartitionDown|PartitionInactive", "An administrator must bring the partition up."),
    _by_a_person(
        "PartitionNodeLimit|NodeDown|ReqNodeNotAvail, Unavailable|Nodes required for job are DOWN",
        "If `sinfo` shows their nodes as down or drained, an administrator must bring them back.",
    ),
    _by_a_person(
        "ReqNodeNotAvail, Reserved for maintenance",
        "They start after the maintenance, unless a lower `time` under [slurm] lets them end before it.",
    ),
    _by_a_person(
        r"(QOS|Assoc)Grp(Wall|\w+(?<!Run)Minutes)|QOSUsageThreshold",
        "The allowance of their account or QOS is used up, until it decays or an administrator raises it.",
    ),
    Reason(
        r"(QOS|Assoc)Grp|(QOS)?Max\w+Per(User|Account)|AssocMaxJobsLimit",
        Clears.UNLESS_TOO_BIG,
        "Jobs outside this run may fill that limit. If one job alone is over it, ask for less under [slurm].",
    ),
)
"""The first row that matches counts."""


def look_up(words: str) -> Reason | None:
    for reason in REASONS:
        if re.match(reason.pattern, words):
            return reason
    return None
