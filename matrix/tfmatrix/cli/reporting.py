"""`report`, `diff` and `bundle`."""

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from tfmatrix.bundle.packing import pack, removal
from tfmatrix.bundle.unpacking import is_bundle, open_run
from tfmatrix.cli.conclusion import conclude
from tfmatrix.cli.console import print_json
from tfmatrix.cli.terminal import show_diff
from tfmatrix.config.axes import split
from tfmatrix.report import differences
from tfmatrix.report.files import explained, stored_grid, targets_of, write_reports
from tfmatrix.report.layout import Choice, lay_out
from tfmatrix.report.merge import alone, merge
from tfmatrix.report.text import one_line
from tfmatrix.store.names import new_folder
from tfmatrix.store.run import Run
from tfmatrix.util import units
from tfmatrix.util.errors import Exit, UserError


def report(
    runs: Sequence[str], out: str | None, rows: Sequence[str], columns: Sequence[str], exit_zero: bool, as_json: bool
) -> Exit:
    choice = Choice(*(tuple(filter(None, (key for word in words for key in split(word)))) for words in (rows, columns)))
    with contextlib.ExitStack() as stack:
        opened = {run.folder.resolve(): run for run in (open_run(word, stack) for word in runs)}
        stored = list(opened.values())
        grids = [(run.folder, stored_grid(run)) for run in stored]
        targets = {name: word for run in stored if run.has_plan for name, word in targets_of(run.plan()).items()}
        grid = explained(alone(*grids[0]) if len(stored) == 1 else merge(grids), targets)
        lay_out(grid.cells, choice)  # refuses an unknown axis before anything is written
        in_place = len(stored) == 1 and not is_bundle(runs[0])
        folder = Path(out) if out else stored[0].folder if in_place else new_folder("report")
        is_own = in_place and folder.resolve() == stored[0].folder.resolve()
        if folder.is_file() or (not is_own and (Run(folder).has_plan or folder.resolve() in opened)):
            raise UserError(f"{folder} is a file, or holds another run's reports.", "Name a new folder with --out.")
        write_reports(grid, stored[0] if len(stored) == 1 else Run(folder), folder, choice)
    shown = (
        grid
        if is_own or len(stored) > 1
        else dataclasses.replace(
            grid, cells=tuple(dataclasses.replace(c, run=str(stored[0].folder)) for c in grid.cells)
        )
    )
    return conclude(dataclasses.replace(shown, interrupted=False), folder, as_json, exit_zero, choice)


def diff(old: str, new: str, exit_zero: bool, as_json: bool) -> Exit:
    with contextlib.ExitStack() as stack:
        before, after = open_run(old, stack), open_run(new, stack)
        found = differences.diff(before, stored_grid(before), after, stored_grid(after))
    if as_json:
        print_json(found)
    else:
        show_diff(found)
    return Exit.FAILED if found.new_failures and not exit_zero else Exit.OK


def bundle(run: str, out: str | None, as_json: bool) -> Exit:
    stored = Run.existing(Path(run))
    target = Path(out or f"{stored.folder.resolve().name}.zip")
    if not is_bundle(target.name) or target.is_dir():
        raise UserError(f"A bundle's name ends in .zip, and {target} does not.", f"Did you mean {target}.zip?")
    packed = pack(stored, target)
    if as_json:
        print_json(packed)
        return Exit.OK
    scripts = [name for name in packed.files if name.startswith("scripts/")]
    counts = {"log": "output.log", "lock": "lock.json", "portable Dockerfile": "Dockerfile"}
    others = ", ".join(
        units.plural(sum(n.endswith(f"/{file}") for n in packed.files), noun) for noun, file in counts.items()
    )
    lines = [
        f"Wrote {target}, {packed.bytes / 1e6:.2f} MB. Its MANIFEST.txt lists its {len(packed.files):,} files.",
        f"Packed: issue.md, the grids, junit.xml, the host's facts, {others}, and these scripts:",
        *scripts,
        removal(packed.removed),
        *packed.warnings,
        "Removal goes by patterns, so read the scripts and logs before you publish it.",
    ]
    print("\n".join(("  " if line in scripts else "") + one_line(line) for line in lines))
    return Exit.OK
