"""What each of Slurm's reasons means, including those that a small cluster cannot give."""

import time

import pytest

from tfmatrix.executors.slurm.job_queue import JobQueue, JobState
from tfmatrix.executors.slurm.pending import PendingWatch
from tfmatrix.executors.slurm.reasons import Clears, look_up
from tfmatrix.runtime.context import Context

CODES = {
    Clears.NEVER: """
        PartitionTimeLimit PartitionConfig BadConstraints InvalidAccount InvalidQOS AccountNotAllowed QOSNotAllowed
        DependencyNeverSatisfied MaxMemPerLimit QOSMaxGRESPerJob QOSMaxMemoryPerNode AssocMaxCpuMinutesPerJobLimit
        AssocMaxWallDurationPerJobLimit AssocMaxMemPerJob QOSMinGRES QOSMinCpuNotSatisfied ReservationDeleted
    """,
    Clears.BY_A_PERSON: """
        JobHeldUser JobHeldAdmin PartitionDown PartitionInactive PartitionNodeLimit AssocGrpBillingMinutes
        QOSGrpCPUMinutesLimit AssocGrpWallLimit QOSUsageThreshold
    """,
    Clears.UNLESS_TOO_BIG: """
        QOSMaxJobsPerUserLimit QOSMaxGRESPerUser MaxJobsPerAccount AssocMaxJobsLimit AssocGrpCpuLimit
        AssocGrpCPURunMinutesLimit QOSGrpGRESRunMinutes MaxCpuRunMinsPerUser
    """,
}


@pytest.mark.parametrize("clears", CODES)
def test_each_code_is_in_its_class(clears):
    assert [code for code in CODES[clears].split() if look_up(code).clears is not clears] == []


@pytest.mark.parametrize(
    "words",
    [
        *("None", "Resources", "Priority", "Dependency", "BeginTime", "Constraints", "Reservation", "Licenses"),
        "ReqNodeNotAvail, May be reserved for other job",
        "AReasonOfALaterSlurm",
    ],
)
def test_other_reasons_clear_by_themselves(words):
    assert look_up(words) is None


def test_an_invalid_account_must_last_to_be_believed(tmp_path, monkeypatch):
    watch = PendingWatch(Context(tmp_path), JobQueue("name"))

    def hopeless_at(seconds, words):
        monkeypatch.setattr(time, "monotonic", lambda: seconds)
        return watch.why_hopeless(JobState("PENDING", "main", words))

    assert not hopeless_at(0, "InvalidAccount")
    assert not hopeless_at(100, "Priority")
    assert not hopeless_at(200, "InvalidAccount")
    assert not hopeless_at(390, "None")
    assert "name an `account`" in hopeless_at(400, "InvalidAccount")


def test_a_job_that_has_started_is_not_judged_by_its_last_reason(tmp_path):
    watch = PendingWatch(Context(tmp_path), JobQueue("name"))
    assert not watch.why_hopeless(JobState("RUNNING", "main", "PartitionTimeLimit"))
