"""The packages that an issue's scripts need beside TensorFlow and Keras."""

import re
import sys
from collections.abc import Iterator, Sequence

from packaging.requirements import InvalidRequirement
from packaging.utils import canonicalize_name

from tfmatrix.model.packages import is_tensorflow
from tfmatrix.util.nesting import parse_requirement
from tfmatrix.util.resources import table

PIP_INSTALL = re.compile(r"\s*[!%$]? ?pip3? install (?P<arguments>[^#&|;]*)")
NAME_AND_VERSION = re.compile(r"[A-Za-z][\w-]*(\[[\w,-]+\])?([=<>~!]=?[\w.*,=<>!]+)?")
PLAIN_OPTIONS = ("-q", "-qq", "-U", "-qU", "-Uq", "--quiet", "--upgrade", "--user", "--pre")
IMPORTED_MODULE = re.compile(r"^\s*(?:import|from)\s+(\w+)", re.M)
CHOSEN_BY_THE_AXES = ("keras", "keras-nightly", "pip")
COME_WITH_TENSORFLOW = ("tensorflow", "keras", "numpy", "absl", "google", "h5py", "six", "packaging")


def needed_packages(lines: Sequence[str], code: str) -> tuple[str, ...]:
    """What the text installs and the code imports, and what the code imports of all that Colab comes with.

    A stranger wrote the text, so only names on the index count: no address, file or other index.
    """
    facts = table("packages")
    modules = dict.fromkeys(IMPORTED_MODULE.findall(code))
    imported = {_package_of(module): module for module in modules}
    needed = {name: name for name, module in imported.items() if module in facts["colab"]["preinstalled"]}
    for word in _installed(lines):
        try:
            requirement = parse_requirement(word)
        except InvalidRequirement:
            continue
        name = canonicalize_name(requirement.name)
        if name in imported and not is_tensorflow(name) and name not in CHOSEN_BY_THE_AXES:
            needed[name] = str(requirement)
    return tuple(needed.values())


def packages_left_out(code: str, requires: Sequence[str]) -> list[str]:
    """What the code imports, and neither Python, TensorFlow nor `requires` brings."""
    present = {*sys.stdlib_module_names, *COME_WITH_TENSORFLOW}
    modules = [module for module in dict.fromkeys(IMPORTED_MODULE.findall(code)) if module not in present]
    names = [_package_of(module) for module in modules]
    required = {canonicalize_name(parse_requirement(word).name) for word in requires}
    return [name for name in names if name not in required]


def _package_of(module: str) -> str:
    return canonicalize_name(table("packages")["imports"].get(module, module))


def _installed(lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        install = PIP_INSTALL.match(line)
        if not install:
            continue
        words = [word.strip("'\"") for word in install["arguments"].split() if word not in PLAIN_OPTIONS]
        if all(map(NAME_AND_VERSION.fullmatch, words)):
            yield from words
