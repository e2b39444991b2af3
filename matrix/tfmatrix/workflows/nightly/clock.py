"""Keeping a host's nights in order when its clock is wrong, or once was."""

import datetime
from collections.abc import Sequence

from tfmatrix.model.news import Night
from tfmatrix.report.text import moment
from tfmatrix.util import units
from tfmatrix.util.errors import UserError

TOLERANCE = datetime.timedelta(minutes=10)
"""Clocks differ, and are corrected, by this much without being wrong."""


def in_the_future(nights: Sequence[Night]) -> list[Night]:
    latest_believable = _written(_now() + TOLERANCE)
    return [night for night in nights if night.created > latest_believable]


def refusal(future: Sequence[Night]) -> UserError:
    """Only a person can tell whether the clock is behind now, or was ahead then."""
    last = future[-1]
    nights = units.plural(len(future), "night")
    return UserError(
        f"The clock says {moment(_written(_now()))}, but the history has {nights} of {last.host} dated later, "
        f"up to {moment(last.created)}.",
        "If the clock is wrong, set it. If it is right, run once with --set-aside-future.",
    )


def date_after(earlier: Sequence[Night]) -> str:
    """The present, unless the clock has been put back to before the last of these nights."""
    now = _written(_now())
    if not earlier or now > earlier[-1].created:
        return now
    last = datetime.datetime.fromisoformat(earlier[-1].created)
    return _written(last + datetime.timedelta(milliseconds=1))


def _now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC)


def _written(time: datetime.datetime) -> str:
    return time.isoformat(timespec="milliseconds")
