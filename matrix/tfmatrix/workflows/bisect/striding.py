"""A bisection without a good end, which strides back from the bad one until a value passes."""

from tfmatrix.util.errors import UserError
from tfmatrix.workflows.bisect.boundary import Boundary
from tfmatrix.workflows.bisect.search import RAREST_RATE
from tfmatrix.workflows.bisect.searcher import Searcher
from tfmatrix.workflows.bisect.settings import Settings, with_value


def axis_to_stride(bad: Settings) -> str:
    """The first that the user named."""
    return next(iter(bad))


def stride_back(searcher: Searcher, bad: Settings) -> Boundary:
    key = axis_to_stride(bad)
    strides = searcher.lines.strides(key, bad[key])
    if not strides:
        raise UserError(f"There is no {key} earlier than {bad[key]} to try.", "Give the other end with --good.")
    if searcher.runner.needs_reference:
        raise UserError("slow and mismatch are measured against the good end.", "Give it with --good.")
    oldest_first = [*reversed(strides), bad[key]]

    bad_end = searcher.try_until_clear(bad, f"{key}={bad[key]}", RAREST_RATE, "checking the bad end")
    if not bad_end.failures:
        return searcher.gathered(bad, key, oldest_first, "bad-end-passes")

    oldest_bad = bad[key]
    for value in strides:
        searcher.rate = bad_end.failures / bad_end.attempts
        fails = searcher.fails(with_value(bad, key, value), f"{key}={value}")
        if fails is None:
            continue
        if not fails:
            boundary = searcher.along(bad, key, value, oldest_bad)
            # A flaky failure may still show at this value during the search, and then the strides go on.
            if boundary.answer.outcome != "good-end-fails":
                return boundary
        oldest_bad = value
    return searcher.gathered(bad, key, oldest_first, "good-end-fails")
