"""Fuzzes the parsers that tfmatrix wrote. Any input must give a value or a UserError. Arguments go to libFuzzer."""

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tfmatrix", "tomllib"]):
    from tfmatrix.config import axes
    from tfmatrix.config.matrix_file import read_matrix
    from tfmatrix.judge import metrics
    from tfmatrix.model.mounts import parse_mount
    from tfmatrix.model.timeline import Timeline
    from tfmatrix.plan.shards import parse_shard
    from tfmatrix.report.text import clean
    from tfmatrix.subjects import imports, notebooks
    from tfmatrix.subjects.requirements import Requirements, inline_metadata
    from tfmatrix.util import units, versions
    from tfmatrix.util.errors import UserError

ROOT = Path(__file__).resolve().parents[2]
RELEASES = [versions.parse(name) for name in ("1.14.0", "2.9.3", "2.10.0", "2.15.0.post1", "2.16.0rc0", "2.16.1")]


def version(text):
    for word in axes.axis_values("tensorflow", axes.split(text)):
        versions.matches(word, "2.15.0")
        for found in versions.select("tensorflow", word, RELEASES):
            versions.followed(word, str(found))


def words(text):
    parsers = [
        axes.parse_with,
        parse_mount,
        parse_shard,
        units.parse_size,
        units.parse_duration,
        clean,
        versions.natural,
    ]
    for parse in (*parsers, lambda t: axes.parse_assignment("env", t), lambda t: axes.parse_settings([t])):
        with contextlib.suppress(UserError):
            parse(text)


def script(path):
    inline_metadata(text := imports.source_text(path), "script")
    imports.local_modules(text, path.parent, path.parent)


def events(path):
    timeline = Timeline()
    for line in path.read_bytes().splitlines():
        timeline.read(line)
    metrics.curves(timeline)


def requirements(read):
    read(needs := Requirements())
    needs.result()


PARSERS = [
    (
        read_matrix,
        (ROOT / "scenarios/reported.toml").read_bytes() + b'\n[slurm]\ntime = 5\ngpus = ["a100"]\nmemory = "8G"',
    ),
    (
        lambda path: requirements(lambda needs: needs.add_file(path)),
        b"a>=1 # b\n-c input\n-e git+https://h/x.git#egg=x\nb[c] ; os_name=='x' \\\n --hash=a",
    ),
    (
        lambda path: requirements(lambda needs: notebooks.add_notebook(needs, path)),
        (ROOT / "tests/samples/colab.ipynb").read_bytes(),
    ),
    (script, b'# /// script\n# dependencies = ["a"]\n# ///\nfrom .. import a\nimport b.c'),
    (
        events,
        b'{"e":"stream","id":"1","source":"fit","trains":true}\n{"e":"step","id":"1","n":1,"t":2,"loss":3,"seconds":1}',
    ),
    (
        lambda path: version(path.read_bytes().decode(errors="ignore")),
        b"2.9..2.16, v2.15.*,2.16.0-rc0,nightly:2026-01-01",
    ),
    (lambda path: words(path.read_bytes().decode(errors="ignore")), b"numpy=1.26,2.0"),
]


def main():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:  # each input is a file
        corpus, path = Path(name, "corpus"), Path(name, "files", "input")
        corpus.mkdir()
        path.parent.mkdir()
        for number, (_, seed) in enumerate(PARSERS):
            (corpus / str(number)).write_bytes(bytes([number]) + seed)

        def one(data):
            path.write_bytes(data[1:])
            with contextlib.suppress(UserError):
                PARSERS[sum(data[:1]) % len(PARSERS)][0](path)

        atheris.Setup([sys.argv[0], str(corpus), "-max_total_time=120", "-timeout=10", *sys.argv[1:]], one)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
