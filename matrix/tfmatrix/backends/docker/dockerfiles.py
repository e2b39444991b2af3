"""Rendering the templates in images/."""

import functools
import json
import shlex
from collections.abc import Sequence

import jinja2

from tfmatrix.resources import shipped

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
