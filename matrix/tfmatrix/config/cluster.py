"""`[slurm]`: what the matrix file declares of a cluster, and the host that a plan assumes from it."""

import dataclasses
import re
from dataclasses import dataclass
from typing import Any

import msgspec

from tfmatrix.gpu.host import describe_host
from tfmatrix.model.matrix import Matrix, Slurm
from tfmatrix.model.plan import Card, Host
from tfmatrix.util import units
from tfmatrix.util.errors import UserError, suggest
from tfmatrix.util.resources import table


@dataclass(frozen=True)
class Form:
    pattern: str
    fix: str


SETTING_TYPES = {field.name: field.type for field in dataclasses.fields(Slurm)}
COUNTS = ("cpus", "retries")
BATCH_WORD = Form(r"[\w.,:&|*()\[\]+-]+", "Write it as sbatch takes it, without spaces.")
"""What may stand on a line of a batch script."""
FORMS = {
    "time": Form(r"(\d+-)?\d+(:\d+){0,2}", 'Give minutes, or write it like "01:30:00".'),
    "driver": Form(r"\d+(\.\d+)*", 'Write it like "550.54".'),
}


def slurm_setting(key: str, value: Any) -> Any:
    """The checked value of one key under `[slurm]`."""
    if key not in SETTING_TYPES:
        raise UserError(f"Unknown key {key} under [slurm].", suggest(key, SETTING_TYPES))
    if key == "gpus":
        return _gpu_types(value)
    if key in COUNTS:
        return _converted(key, value)
    text = _text(key, value)
    if key == "memory":
        units.parse_size(text, needs_unit=True)
        return text
    form = FORMS.get(key, BATCH_WORD)
    if not re.fullmatch(form.pattern, text, re.ASCII):
        raise UserError(f"{key} = {text!r} is not allowed.", form.fix)
    return text


def _text(key: str, value: Any) -> Any:
    """A number stands for its digits, as in `time = 90`."""
    if isinstance(value, str | int) and not isinstance(value, bool):
        return str(value)
    return _converted(key, value)


def _converted(key: str, value: Any) -> Any:
    try:
        return msgspec.convert(value, SETTING_TYPES[key])
    except msgspec.ValidationError as error:
        raise UserError(f"{key} = {value!r} is not allowed: {error}.", "docs/clusters.md gives each key.") from None


def _gpu_types(value: Any) -> dict[str, str]:
    """Each type of GPU as Slurm names it, with its compute capability."""
    if isinstance(value, dict):
        declared = value
    elif isinstance(value, list):
        declared = dict.fromkeys(map(str, value))
    else:
        declared = {str(value): None}
    return {name: _capability(name, given) for name, given in declared.items()}


def _capability(name: str, given: object) -> str:
    if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
        raise UserError(f"{name!r} is not a type of GPU.", "Write it as `sinfo -o %G` shows it, like a100.")
    capability = str(given or _known_capability(name))
    if not re.fullmatch(r"\d\d?\.\d", capability, re.ASCII):
        fix = f'Give it, like gpus = {{ "{name}" = "8.6" }}.'
        raise UserError(f"The compute capability of {name} is not known.", fix)
    return capability


def _known_capability(name: str) -> str:
    for model, capability in table("cuda")["capabilities"].items():
        if re.search(rf"(?<![a-z0-9])(rtx|gtx)?{model}(?!\d)", name.lower()):
            return str(capability)
    return ""


def host_for(matrix: Matrix) -> Host:
    """This host, or with --slurm the cluster, since the submitting host's cards say nothing of the nodes'."""
    if not matrix.submit:
        return describe_host(matrix.options.gpus)
    cluster = Host("slurm", "a Slurm cluster", driver=matrix.slurm.driver or "")
    cards = _declared_cards(matrix.slurm.gpus, matrix.options.gpus)
    if not cards:
        return dataclasses.replace(cluster, no_gpu_because="[slurm] declares no gpus.")
    return dataclasses.replace(cluster, cards=cards)


def _declared_cards(types: dict[str, str], words: tuple[str, ...]) -> tuple[Card, ...]:
    """One card for each type that `--gpus` chooses."""
    for word in words:
        if word != "all" and word not in types:
            fix = suggest(word, types, "Declare it there.")
            raise UserError(f"--gpus {word} is none of the types under [slurm].", fix)
    takes_all = not words or "all" in words
    names = [name for name in types if takes_all or name in words]
    cards = []
    for index, name in enumerate(names):
        cards.append(Card(index, uuid="", model=name, capability=types[name], memory=0))
    return tuple(cards)
