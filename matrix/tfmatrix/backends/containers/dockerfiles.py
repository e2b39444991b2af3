"""Rendering the templates in images/."""

import functools
import json
import shlex
from collections.abc import Sequence

import jinja2
from packaging.version import Version

from tfmatrix.backends import install
from tfmatrix.gpu import compatibility
from tfmatrix.model.lock import Lock
from tfmatrix.model.matrix import Options
from tfmatrix.model.packages import OLD_PYTHONS
from tfmatrix.resolve.tools import pinned_tool
from tfmatrix.util.resources import shipped

ROOT = "/opt/tfmatrix"
PYTHON = f"{ROOT}/python"
INTERPRETER = f"{PYTHON}/bin/python"
CUDA = f"{ROOT}/cuda"


def _quoted(text: str) -> str:
    """A Dockerfile word in which nothing is expanded."""
    # Between double quotes, Docker and dockerfile-parse read these two's escapes differently.
    if "$" in text or "\\" in text:
        return shlex.quote(text)
    return json.dumps(text, ensure_ascii=False)


def _exec_form(words: Sequence[str]) -> str:
    return json.dumps(list(words))


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped("images")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"quoted": _quoted, "shell": shlex.quote, "exec_form": _exec_form}
    templates.globals |= {"root": ROOT, "python_prefix": PYTHON, "cuda_prefix": CUDA}
    return templates


def render(name: str, **values: object) -> str:
    template = _templates().get_template(f"{name}.Dockerfile.j2")
    return template.render(values)


def portable(lock: Lock, options: Options, command: Sequence[str] = ()) -> str:
    """A Dockerfile for people without tfmatrix. With `command`, it copies in a `scripts` folder and runs that there."""
    micromamba = pinned_tool("micromamba")
    pip = pinned_tool("pip")
    if Version(lock.python) < Version("3.10"):
        pip = pinned_tool("old-pip")
    if lock.python in OLD_PYTHONS:
        pip = pinned_tool("oldest-pip")
    public = [package for package in lock.packages if package.url.startswith("https://")]
    return render(
        "portable",
        lock=lock,
        title=install.label(lock),
        downloads=[micromamba, pip, *lock.interpreter, *lock.cuda_packages, *public],
        absent=[package.name for package in lock.packages if package not in public],
        micromamba=micromamba,
        pip=pip,
        wheels=[package for package in public if not package.is_source],
        sources=[package for package in public if package.is_source],
        borrowed=_image_with_cuda(lock),
        system_packages=options.system_packages,
        variables=install.variables(lock, PYTHON, CUDA),
        command=list(command),
        setup=options.setup,
    )


def _image_with_cuda(lock: Lock) -> str | None:
    """Other people lack a folder on this host, so the usual image for that CUDA takes its place."""
    if not lock.cuda_from.startswith("/"):
        return lock.cuda_from
    return compatibility.build_of(lock.tensorflow).image or None


def lines_of_a_base(variables: dict[str, str]) -> list[str]:
    """The instructions that go with a base image's files when an engine imports them."""
    assignments = [f"ENV {name}={_quoted(value)}" for name, value in variables.items()]
    return ["LABEL tfmatrix=base", *assignments]
