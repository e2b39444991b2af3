"""The Container Device Interface, by which Docker and Podman can hand a card to a container."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

KIND = "nvidia.com/gpu"
FOLDERS = ("/etc/cdi", "/var/run/cdi")
NAME_IN_A_SPEC = re.compile(r"""\bname"?: *"?([\w:/-]+)""")
LACKS_A_CARD = "The CDI specification does not name every card by its UUID."
FIX = "Run `nvidia-ctk cdi generate --device-name-strategy=uuid --output=/etc/cdi/nvidia.yaml`."


def device_of(uuid: str) -> str:
    return f"{KIND}={uuid}"


def names_specified_in(folders: Iterable[str]) -> set[str]:
    """Those of NVIDIA's devices, such as `0` and `GPU-…`."""
    names = set()
    for folder in map(Path, folders):
        for path in [*folder.glob("*.yaml"), *folder.glob("*.json")]:
            with contextlib.suppress(OSError):
                specification = path.read_text(encoding="utf-8", errors="replace")
                if KIND in specification:
                    names.update(NAME_IN_A_SPEC.findall(specification))
    return names
