"""Rendering the templates in images/."""

import functools
import json
import shlex
from collections.abc import Sequence

import jinja2
from packaging.version import Version

from tfmatrix.backends import install
from tfmatrix.model.lock import Archive, Lock
from tfmatrix.model.matrix import Options
from tfmatrix.util.resources import shipped, table

ROOT = "/opt/tfmatrix"
PYTHON = f"{ROOT}/python"
CUDA = f"{ROOT}/cuda"


def _quoted(text: str) -> str:
    """A Dockerfile word in which nothing is expanded."""
    return json.dumps(text, ensure_ascii=False).replace("$", "\\$")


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
    return _templates().get_template(f"{name}.Dockerfile.j2").render(values)


def portable(lock: Lock, options: Options, command: Sequence[str] = ()) -> str:
    """A Dockerfile for people without tfmatrix. With `command`, it copies in a `scripts` folder and runs that there."""
    tools = {
        name: Archive(name, filename=facts["url"].rpartition("/")[2], **facts)
        for name, facts in table("packages")["portable"].items()
    }
    pip = tools["old-pip" if Version(lock.python) < Version("3.10") else "pip"]
    public = [package for package in lock.packages if package.url.startswith("https://")]
    return render(
        "portable",
        lock=lock,
        title=install.label(lock),
        downloads=[tools["micromamba"], pip, *lock.interpreter, *lock.cuda_packages, *public],
        absent=[package.name for package in lock.packages if package not in public],
        micromamba=tools["micromamba"],
        pip=pip,
        wheels=[package for package in public if not package.is_source],
        sources=[package for package in public if package.is_source],
        borrowed=table("cuda")["borrowed"].get(lock.cuda) if lock.cuda_from.startswith("/") else lock.cuda_from,
        system_packages=options.system_packages,
        variables=install.variables(lock, PYTHON, CUDA),
        command=list(command),
    )
