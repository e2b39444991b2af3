"""What a new bundle holds."""

from collections.abc import Sequence

from tfmatrix.bundle.packing import removal, removal_lines
from tfmatrix.cli.console import print_json
from tfmatrix.report.text import one_line
from tfmatrix.util import units
from tfmatrix.workflows.bundle import WrittenBundle

MOST_PLACES = 3
COUNTED_FILES = {"output.log": "log", "lock.json": "lock", "Dockerfile": "portable Dockerfile"}


def show_bundle(bundle: WrittenBundle, as_json: bool) -> None:
    packed = bundle.packed
    if as_json:
        print_json(packed)
        return
    megabytes = packed.bytes / 1e6
    print(one_line(f"Wrote {bundle.path}, {megabytes:.2f} MB. Its MANIFEST.txt lists its {len(packed.files):,} files."))
    print(f"Packed: issue.md, the grids, junit.xml, the host's facts, {_counts(packed.files)}, and these files:")
    for name in packed.files:
        if name.startswith("scripts/"):
            print(f"  {one_line(name)}")
    print(one_line(removal(packed.removed)))
    for line in removal_lines(packed.removals, MOST_PLACES):
        print(f"  {one_line(line)}")
    for warning in packed.warnings:
        print(one_line(warning))
    print("Removal goes by patterns, so read the scripts and logs before you publish it.")
    print(one_line(packed.check.sentence))


def _counts(names: Sequence[str]) -> str:
    counts = []
    for file, noun in COUNTED_FILES.items():
        count = sum(name.endswith(f"/{file}") for name in names)
        counts.append(units.plural(count, noun))
    return ", ".join(counts)
