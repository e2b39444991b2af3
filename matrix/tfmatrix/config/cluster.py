"""`[slurm]`: what the matrix file declares of a cluster, and the host that a plan assumes from it."""

import dataclasses
import re
from typing import Any

import msgspec

from tfmatrix.gpu.host import describe_host
from tfmatrix.model.matrix import Matrix, Slurm
from tfmatrix.model.plan import Card, Host
from tfmatrix.util import units
from tfmatrix.util.errors import UserError, suggest
from tfmatrix.util.resources import table

WORD = re.compile(r"[\w.,:&|*()\[\]+-]+", re.ASCII)
"""What may stand on a line of a batch script."""
FORMS = {
    "time": (r"(\d+-)?\d+(:\d+){0,2}", 'Give minutes, or write it like "01:30:00".'),
    "driver": (r"\d+(\.\d+)*", 'Write it like "550.54".'),
}


def slurm_setting(key: str, value: Any) -> Any:
    fields = {field.name: field.type for field in dataclasses.fields(Slurm)}
    if key not in fields:
        raise UserError(f"Unknown key {key} under [slurm].", suggest(key, fields))
    if key == "gpus":
        return _types(value)
    is_text = key not in ("cpus", "retries") and isinstance(value, str | int) and not isinstance(value, bool)
    try:
        value = msgspec.convert(str(value) if is_text else value, fields[key])
    except msgspec.ValidationError as error:
        raise UserError(f"{key} = {value!r} is not allowed: {error}.", "docs/clusters.md gives each key.") from None
    pattern, fix = FORMS.get(key, (WORD.pattern, "Write it as sbatch takes it, without spaces."))
    if key == "memory":
        units.parse_size(value, needs_unit=True)
    elif is_text and not re.fullmatch(pattern, value, re.ASCII):
        raise UserError(f"{key} = {value!r} is not allowed.", fix)
    return value


def _types(value: Any) -> dict[str, str]:
    """Each type of GPU as Slurm names it, with its compute capability."""
    listed = (
        value if isinstance(value, dict) else dict.fromkeys(map(str, value if isinstance(value, list) else [value]))
    )
    types = {}
    for name, capability in listed.items():
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
            raise UserError(f"{name!r} is not a type of GPU.", "Write it as `sinfo -o %G` shows it, like a100.")
        known = table("cuda")["capabilities"].items()
        found = (each for model, each in known if re.search(rf"(?<![a-z0-9])(rtx|gtx)?{model}(?!\d)", name.lower()))
        types[name] = str(capability or next(found, ""))
        if not re.fullmatch(r"\d\d?\.\d", types[name], re.ASCII):
            fix = f'Give it, like gpus = {{ "{name}" = "8.6" }}.'
            raise UserError(f"The compute capability of {name} is not known.", fix)
    return types


def host_for(matrix: Matrix) -> Host:
    """This host, or with --slurm the cluster, since the submitting host's cards say nothing of the nodes'."""
    if not matrix.submit:
        return describe_host(matrix.options.gpus)
    types, words = matrix.slurm.gpus, matrix.options.gpus
    for word in set(words) - {*types, "all"}:
        raise UserError(f"--gpus {word} is none of the types under [slurm].", suggest(word, types, "Declare it there."))
    chosen = [name for name in types if not words or name in words or "all" in words]
    cards = tuple(Card(number, "", name, types[name], 0) for number, name in enumerate(chosen))
    reason = "" if cards else "[slurm] declares no gpus."
    return Host("slurm", "a Slurm cluster", driver=matrix.slurm.driver or "", cards=cards, no_gpu_because=reason)
