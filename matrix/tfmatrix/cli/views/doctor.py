"""The checks of a host, and what its cards can run."""

import itertools
from collections.abc import Sequence

from tfmatrix.backends.host_checks import HostCheck
from tfmatrix.cli.console import print_json
from tfmatrix.model.plan import Host
from tfmatrix.report.text import one_line
from tfmatrix.workflows.doctor import Support


def show_examination(host: Host, checks: Sequence[HostCheck], supported: Sequence[Support], as_json: bool) -> None:
    if as_json:
        print_json({"format": 1, "host": host, "findings": checks, "tensorflow": supported})
        return
    for check in checks:
        print(f"{check.status:<8} {check.check:<18} {one_line(check.message)}")
        if check.fix:
            print(f"{'':<27} Fix: {check.fix}")
    for card, rows in itertools.groupby(supported, key=lambda row: row.card):
        print(f"\nTensorFlow on the {card}:")
        for row in rows:
            print(_support_line(row))


def _support_line(row: Support) -> str:
    span = row.tensorflow[0]
    newest = row.tensorflow[-1]
    if newest != span:
        span += f" to {newest}"
    answer = "no"
    if row.runs:
        answer = "runs"
    return f"  {span:<13} {answer:<5} {row.remark}".rstrip()
