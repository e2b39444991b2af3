"""Fuzzes one of tfmatrix's readers: `fuzz.py TARGET [libFuzzer's flags]`. Any input must give a value or a UserError."""

import contextlib
import os
import random
import resource
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
with atheris.instrument_imports(include=["tfmatrix", "tomllib", "packaging", "zipfile", "shlex"]):
    from fuzz_targets import TARGETS

    from tfmatrix.util.errors import UserError

MOST_MEGABYTES = 1024
DEFAULT_FLAGS = ["-max_total_time=120", "-timeout=25", f"-rss_limit_mb={MOST_MEGABYTES}", "-print_final_stats=1"]
DEFAULT_FLAGS += ["-max_len=20000", "-len_control=0"]
WORDS = [
    *(b"\\u0000", b"\\n", b"\\ud800", "\N{SUPERSCRIPT TWO}".encode(), b"\xff\xfe", b"..", b"~", b"*", b"nan", b"inf"),
    *(b"1e999", b"0x" + b"f" * 4000, b"9999-12-31", b"0001-01-01", b"[]", b"{}", b"true", b"latest", b"nightly:"),
    *(
        b"===",
        b"~=",
        b" in ",
        b"extras",
        b"'a'",
        b"; ",
        b" @ ",
        b"\n-r ",
        b"\n-c ",
        b"://[",
        b"(?a)(?u)",
        b"{9999999999}",
    ),
]


def forbid_the_network(event, _arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "subprocess.Popen"):
        raise AssertionError(f"A reader reached for {event}.")


def mutated(data, most_bytes, seed):
    """libFuzzer seldom makes anything deep or long, or a word of a syntax, so some mutations do that."""
    chance = random.Random(seed)
    start = chance.randint(0, len(data))
    match chance.randrange(20):
        case 0:
            new = data[start : start + chance.randint(1, 4)] * chance.choice((60, 400, 5000))
        case 1 | 2 | 3:
            new = chance.choice(WORDS)
        case _:
            return atheris.Mutate(data, most_bytes)
    return (data[:start] + new + data[start:])[:most_bytes]


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"Name one of: {', '.join(TARGETS)}.")
    name, *flags = sys.argv[1:]
    findings = Path.cwd() / f"fuzz-{name}-"
    # libFuzzer looks at the memory once a second. This limit also stops one large request.
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEGABYTES * 2**20,) * 2)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        tempfile.tempdir = scratch
        corpus, work = Path(scratch, "corpus"), Path(scratch, "work")
        corpus.mkdir()
        work.mkdir()
        os.chdir(work)
        target = TARGETS[name]()
        for number, seed in enumerate(target.seeds):
            (corpus / str(number)).write_bytes(seed)
        sys.addaudithook(forbid_the_network)

        def one(data):
            with contextlib.suppress(UserError):
                target.read(data)

        # libFuzzer ends its process without unwinding, so the folder is left to this one to remove.
        child = os.fork()
        if child == 0:
            inputs = [flag for flag in flags if not flag.startswith("-")]  # These are findings to run again.
            folders = [] if inputs else [str(corpus)]
            arguments = [sys.argv[0], *folders, *DEFAULT_FLAGS, f"-artifact_prefix={findings}", *flags]
            atheris.Setup(arguments, one, custom_mutator=mutated)
            atheris.Fuzz()
        _, status = os.waitpid(child, 0)
    sys.exit(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    main()
