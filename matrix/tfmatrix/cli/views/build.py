"""What became of each environment."""

import dataclasses
from collections.abc import Sequence

from tfmatrix.cli.console import print_json
from tfmatrix.report.text import one_line, settings
from tfmatrix.workflows.build import Build


def show_builds(builds: Sequence[Build], as_json: bool) -> None:
    if as_json:
        rows = [_row(build) for build in builds]
        print_json({"format": 1, "environments": rows})
        return
    for build in builds:
        outcome = build.message or build.location
        print(one_line(f"{build.status}: {settings(build.axes)}: {outcome}"))
        for note in build.notes or ():
            print(f"  {one_line(note)}")


def _row(build: Build) -> dict[str, object]:
    fields = dataclasses.asdict(build)
    return {name: value for name, value in fields.items() if value is not None}
