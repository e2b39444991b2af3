"""The project's tasks. Each runs in the locked environment that `./dev` makes."""

import hashlib
import importlib.util
import sys
from pathlib import Path

import nox

nox.options.default_venv_backend = "none"
nox.options.sessions = ["lint", "types", "tests"]


def locked(session: nox.Session, *command: str) -> None:
    session.run(sys.executable, "dev", *command, external=True)


@nox.session
def grid(session: nox.Session) -> None:
    """Run a matrix: the bundled `quick`, or what follows `--`."""
    locked(session, "tfmatrix", "run", *session.posargs)


if importlib.util.find_spec("tfmatrix"):  # a nox from elsewhere can still run the other sessions
    from tfmatrix.nox import matrix_sessions

    matrix_sessions("quick", name="cells", default=False)


@nox.session
def quick(session: nox.Session) -> None:
    """The tests that need no download, no TensorFlow and no Docker."""
    locked(session, "pytest", "tests/quick", "--numprocesses=2", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """The test suite, with real TensorFlow cells on every backend."""
    locked(session, "pytest", *(session.posargs or ["--numprocesses=3", "--dist=loadfile"]))


@nox.session
def lint(session: nox.Session) -> None:
    """ruff, and the direction of imports."""
    locked(session, "ruff", "check", ".", "dev")
    locked(session, "ruff", "format", "--check", ".", "dev")
    locked(session, "lint-imports", "--no-cache")


@nox.session
def types(session: nox.Session) -> None:
    """mypy on the source."""
    locked(session, "mypy")


@nox.session
def images(session: nox.Session) -> None:
    """The slow tests of images: a bundle's portable Dockerfile, system packages, CUDA from an image, and kills."""
    locked(session, "pytest", "-m", "builds_images", *session.posargs)


@nox.session
def four_backends(session: nox.Session) -> None:
    """The bundled matrix on each backend. It needs 25 GB."""
    locked(session, "pytest", "tests/long/test_four_backends.py", "-rP", *session.posargs)


@nox.session
def slow(session: nox.Session) -> None:
    """The tests that each take a minute or more, such as twenty kills, and Keras on JAX."""
    locked(session, "pytest", "-m", "slow", *session.posargs)


@nox.session
def minors(session: nox.Session) -> None:
    """A small fit on the first release of every TensorFlow minor, fresh and warm, within the cache's limit."""
    locked(session, "pytest", "tests/long/test_minors.py", "-rP", *session.posargs)


@nox.session
def old_stacks(session: nox.Session) -> None:
    """TensorFlow 1.0 to 1.7, Python 2.7 and 3.5, and the matrices of the five reports."""
    locked(session, "pytest", "tests/long/test_old_releases.py", *session.posargs)


@nox.session
def windows(session: nox.Session) -> None:
    """The package on Windows' own Python, under Wine."""
    locked(session, "pytest", "tests/long/test_windows.py", *session.posargs)


@nox.session
def verdicts(session: nox.Session) -> None:
    """Real bugs, every scenario and control on six versions, and healthy runs on a loaded machine."""
    locked(session, "pytest", "tests/long/test_verdicts.py", "--numprocesses=2", *session.posargs)


@nox.session
def corpus(session: nox.Session) -> None:
    """Ordinary scripts, healthy and faulty, each against the verdict that it should get."""
    locked(session, "pytest", "tests/long/test_corpus.py", "--numprocesses=2", *session.posargs)


@nox.session
def causes(session: nox.Session) -> None:
    """A script for each known cause, on four versions, before and after the next step that it advises."""
    locked(session, "pytest", "tests/long/test_cause_corpus.py", *session.posargs)


@nox.session
def why(session: nox.Session) -> None:
    """Real differences between releases, and unseeded models with and without a planted error."""
    locked(session, "pytest", "tests/long/test_why_corpus.py", *session.posargs)


@nox.session
def saved_models(session: nox.Session) -> None:
    """`crossload` on real Keras models, and when it is resumed."""
    locked(session, "pytest", "tests/long/test_saved_models.py", *session.posargs)


@nox.session
def projects(session: nox.Session) -> None:
    """Packages tied to TensorFlow's minor, and a project with a custom op on three versions and both backends."""
    locked(session, "pytest", "tests/long/test_environments.py", *session.posargs)


@nox.session
def bisections(session: nox.Session) -> None:
    """Bisect real bugs, and check the pairs that they end on."""
    locked(
        session,
        "pytest",
        "tests/long/test_bisections.py",
        "tests/long/test_two_environments.py",
        "-rP",
        *session.posargs,
    )


@nox.session
def keras_bisections(session: nox.Session) -> None:
    """Bisect the change from Keras 2 to 3, and two real regressions down to their commits."""
    locked(session, "pytest", "tests/long/test_keras_bisections.py", "-rP", *session.posargs)


@nox.session
def reductions(session: nox.Session) -> None:
    """Reduce eight real bugs that are buried in whole projects, and triage two failures."""
    tests = ["tests/long/test_reductions.py", "tests/long/test_triages.py"]
    locked(session, "pytest", *tests, "-rP", *session.posargs)


@nox.session
def full_queue(session: nox.Session) -> None:
    """A real Slurm whose whole queue is full. sbatch takes two minutes to give up on one."""
    locked(session, "pytest", "tests/long/test_full_queue.py", "--numprocesses=2", *session.posargs)


@nox.session
def gpu_images(session: nox.Session) -> None:
    """Build GPU images and load their CUDA libraries. Needs no card. Each image is removed after use."""
    locked(session, "pytest", "tests/long/test_gpu_images.py", *session.posargs)


@nox.session
def gpu(session: nox.Session) -> None:
    """The check for a real GPU host. It fails without a card."""
    locked(session, "pytest", "tests/long/test_real_gpu.py", *session.posargs)


@nox.session
def gpu_pack(session: nox.Session) -> None:
    """Pack the check for a GPU host that has no network, into dist/ or the file that follows `--`."""
    locked(session, "python", "gpu_check/pack.py", *session.posargs)


@nox.session
def backends(session: nox.Session) -> None:
    """Keras on TensorFlow, JAX and PyTorch, and the pack on PyTorch's CUDA build. Needs no card, and 10 GB."""
    locked(session, "pytest", "tests/long/test_backends.py", *session.posargs)


@nox.session
def fuzz(session: nox.Session) -> None:
    """Fuzz each reader with atheris for two minutes. After `--`, name some of them, and give libFuzzer's flags."""
    flags = [word for word in session.posargs if word.startswith("-")]
    named = [word for word in session.posargs if word not in flags]
    for target in named or ("bundles", "matrices", "requirements", "words"):
        locked(session, "uv", "run", "--frozen", "--with=atheris", "python", "tests/long/fuzz.py", target, *flags)


@nox.session
def kernel_counter(session: nox.Session) -> None:
    """Build the library that GPU cells preload. The same source gives the same bytes."""
    zig = ["uv", "run", "--no-project", "--isolated", "--with=ziglang==0.15.2", "python", "-m", "ziglang"]
    flags = ["-shared", "-O2", "-s", "-Wall", "-Werror", "-fvisibility=hidden", "-Wl,-Bsymbolic", "-ldl"]
    source = Path("native/kernel_counter.c")
    flags.append(f'-DSOURCE_SHA256="{hashlib.sha256(source.read_bytes()).hexdigest()}"')
    built = "matrix/tfmatrix/probe/native/libkernel_counter.so"
    locked(session, *zig, "cc", "--target=x86_64-linux-gnu.2.17", *flags, str(source), "-o", built)


@nox.session
def reference(session: nox.Session) -> None:
    """Generate docs/reference.md."""
    page = session.run(sys.executable, "dev", "python", "docs/make_reference.py", external=True, silent=True)
    Path("docs/reference.md").write_text(str(page), encoding="utf-8")


@nox.session
def bench(session: nox.Session) -> None:
    """The time to a grid and to a bisection, beside nox, tox, Docker and a shell. Takes parts, and --rounds N."""
    locked(session, "python", "-m", "benchmarks.grid", *session.posargs)


@nox.session
def bench_scale(session: nox.Session) -> None:
    """The cost of starting, of 10,000 cells, and of 365 nights."""
    locked(session, "python", "benchmarks/scale.py")


@nox.session
def bench_watching(session: nox.Session) -> None:
    """What the probe's hooks cost a step."""
    locked(session, "python", "benchmarks/watching.py", *session.posargs)


@nox.session
def bench_where(session: nox.Session) -> None:
    """What it costs `why` to find the layer at fault in a ResNet-50."""
    locked(session, "python", "benchmarks/where.py", *session.posargs)


@nox.session
def bench_reduce(session: nox.Session) -> None:
    """`reduce`, beside pysource-minimize by itself on fresh processes."""
    locked(session, "python", "benchmarks/reducing.py", *session.posargs)
