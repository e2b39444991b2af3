"""The flags that change a matrix, as typed values that nothing has checked yet."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from tfmatrix.config.axes import parse_end
from tfmatrix.util.errors import UserError


@dataclass(frozen=True)
class AxisFlags:
    """Each field holds one text for each time that its flag was given."""

    tensorflow: tuple[str, ...] = ()
    python: tuple[str, ...] = ()
    device: tuple[str, ...] = ()
    cuda: tuple[str, ...] = ()
    cudnn: tuple[str, ...] = ()
    as_of: tuple[str, ...] = ()
    image: tuple[str, ...] = ()
    interpreter: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    param: tuple[str, ...] = ()
    with_: tuple[str, ...] = ()


@dataclass(frozen=True)
class OptionFlags:
    """Each field overrides the field of `Options` that has its name. None and () leave the matrix file's value."""

    backend: str | None = None
    base_image: str | None = None
    jobs: int | None = None
    warm: bool | None = None
    repeat: int | None = None
    timeout: float | None = None
    stall: float | None = None
    memory: str | None = None
    only: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    """The words after `--`."""

    watch: bool | None = None
    loss: str | None = None
    fail_on: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    slow_ratio: float | None = None
    fail_if: tuple[str, ...] = ()
    compare: bool | None = None
    seed: int | None = None
    reference: tuple[str, ...] = ()
    rtol: float | None = None
    atol: float | None = None

    project: str | None = None
    module: str | None = None
    requirements: tuple[str, ...] = ()
    strict_requirements: bool | None = None
    setup: str | None = None
    system_packages: tuple[str, ...] = ()
    steps: int | None = None
    for_seconds: float | None = None
    data: tuple[str, ...] = ()
    network: bool | None = None
    keep: bool | None = None

    gpus: tuple[str, ...] = ()
    cuda_from: str | None = None


@contextlib.contextmanager
def at_flag(flag: str) -> Iterator[None]:
    """Put the flag's name before the message of any mistake that is found inside."""
    try:
        yield
    except UserError as error:
        raise error.at(flag) from None


def settings_at(flag: str, words: tuple[str, ...]) -> dict[str, str]:
    with at_flag(flag):
        return parse_end(words)
