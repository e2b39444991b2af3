"""Asking before code that nobody wrote runs with nothing to confine it."""

import sys
from collections.abc import Callable
from typing import TypeVar

import click

from tfmatrix.workflows.reduction import Unconfined

T = TypeVar("T")


def with_consent(work: Callable[[bool], T], is_given: bool) -> T:
    """`work` takes whether it may go on unconfined. Without a terminal, its refusal stands."""
    try:
        return work(is_given)
    except Unconfined as refusal:
        if not sys.stdin.isatty() or not click.confirm(f"{refusal.problem}\nGo on?", err=True):
            raise
    return work(True)
