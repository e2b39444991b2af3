"""The project's tasks. Each runs in the locked environment that `./dev` makes."""

import sys

import nox

nox.options.default_venv_backend = "none"
nox.options.sessions = ["lint", "types", "tests"]


def locked(session: nox.Session, *command: str) -> None:
    session.run(sys.executable, "dev", *command, external=True)


@nox.session
def grid(session: nox.Session) -> None:
    """Run a matrix: the bundled `quick`, or what follows `--`."""
    locked(session, "tfmatrix", "run", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """The test suite, with real TensorFlow cells on both backends."""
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
    """The tests that build images of their own: a bundle's portable Dockerfile, and CUDA 9.0 from an image."""
    locked(session, "pytest", "-m", "builds_images", *session.posargs)


@nox.session
def minors(session: nox.Session) -> None:
    """A small fit on the first release of every TensorFlow minor. Each environment is removed after use."""
    locked(session, "pytest", "tests/long/test_minors.py", "--numprocesses=2", *session.posargs)


@nox.session
def verdicts(session: nox.Session) -> None:
    """Real bugs, every scenario and control on six versions, and healthy runs on a loaded machine."""
    locked(session, "pytest", "tests/long/test_verdicts.py", "--numprocesses=2", *session.posargs)


@nox.session
def projects(session: nox.Session) -> None:
    """Packages tied to TensorFlow's minor, and a project with a custom op on three versions and both backends."""
    locked(session, "pytest", "tests/long/test_environments.py", *session.posargs)


@nox.session
def bisections(session: nox.Session) -> None:
    """Bisect real bugs, and check the pairs that they end on."""
    locked(session, "pytest", "tests/long/test_bisections.py", "-rP", *session.posargs)


@nox.session
def gpu_images(session: nox.Session) -> None:
    """Build GPU images and load their CUDA libraries. Needs no card. Each image is removed after use."""
    locked(session, "pytest", "tests/long/test_gpu_images.py", *session.posargs)


@nox.session
def gpu(session: nox.Session) -> None:
    """The check for a real GPU host. It fails without a card."""
    locked(session, "pytest", "tests/long/test_real_gpu.py", *session.posargs)


@nox.session
def bench_watching(session: nox.Session) -> None:
    """What the probe's hooks cost a step."""
    locked(session, "python", "benchmarks/watching.py", *session.posargs)
