"""What `tfmatrix doctor` says of Docker."""

import contextlib
from pathlib import Path
from typing import Any

from tfmatrix.backends.containers import base_image, cdi
from tfmatrix.backends.docker import cards
from tfmatrix.backends.docker.engine import Engine, NoEngine
from tfmatrix.backends.host_checks import HostCheck, check_disk
from tfmatrix.model.plan import Host
from tfmatrix.runtime.context import Context


def examine(context: Context, host: Host) -> list[HostCheck]:
    try:
        engine = Engine(context)
    except NoEngine as error:
        return [HostCheck("engine", "warning", str(error), f"{error.fix}. Until then, runs use another backend.")]
    if engine.is_podman:
        return [HostCheck("engine", "ok", "The engine at Docker's socket is Podman, so `auto` uses Podman itself.")]
    version = engine.info.get("ServerVersion")
    checks = [HostCheck("engine", "ok", f"Docker {version} answers, and this user may use it.")]
    if not engine.image_id(base_image.DEFAULT) and not engine.image_id(base_image.BOOTSTRAPPED):
        fix = "If no registry answers, it makes one with debootstrap. --base-image names another."
        checks.append(HostCheck("base image", "warning", f"The first run will pull {base_image.DEFAULT}.", fix))
    with contextlib.suppress(OSError, KeyError):
        folder = Path(engine.info["DockerRootDir"]).parent
        checks.append(check_disk("engine's disk", folder, "Free space there, or use --backend local."))
    checks.append(toolkit(engine.info, host))
    return checks


def toolkit(info: dict[str, Any], host: Host) -> HostCheck:
    """How Docker, of which `info` is its own account, can hand a card to a container."""
    check = "container toolkit"
    if cards.has_hook(info):
        return HostCheck(check, "ok", "NVIDIA's Container Toolkit is installed.")
    names = cards.cdi_names(info)
    if names and all(card.uuid in names for card in host.cards):
        return HostCheck(check, "ok", "Docker hands cards to containers through CDI.")
    if names:
        return HostCheck(check, "warning", cdi.LACKS_A_CARD, cdi.FIX)
    if host.cards:
        fix = "Install nvidia-container-toolkit and restart Docker, or use --backend local."
        return HostCheck(check, "warning", "Docker cannot hand a card to a container.", fix)
    return HostCheck(check, "ok", "It is not installed, and without a card it is not needed.")
