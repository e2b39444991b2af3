"""Checks of the host. Each finding that is not `ok` has its fix."""

import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import httpx
from packaging.version import Version

from tfmatrix.backends.docker import base_image, cards
from tfmatrix.backends.docker.engine import Engine, NoEngine
from tfmatrix.backends.local import LocalBackend, py_spy
from tfmatrix.gpu import compatibility
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import Card, Host
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.http import client
from tfmatrix.sources.index import Index
from tfmatrix.sources.settings import read_sources, without_credentials
from tfmatrix.util import units
from tfmatrix.util.errors import UserError
from tfmatrix.util.resources import table

ENOUGH_DISK, LEAST_DISK = 20 * 2**30, 2 * 2**30


@dataclass(frozen=True)
class HostCheck:
    check: str
    status: Literal["ok", "warning", "problem"]
    """A problem stops every run. A warning stops some, or makes them tell less."""
    message: str
    fix: str = ""


@dataclass(frozen=True)
class Support:
    """Consecutive TensorFlow minors that a card can, or cannot, run for one reason."""

    card: str
    tensorflow: tuple[str, ...]
    runs: bool
    remark: str


def examine(context: Context, host: Host) -> list[HostCheck]:
    cache = list(_cache(context))
    usable = cache[0].status != "problem"
    return [
        *_engine(context, host),
        *_gpu(host),
        *cache,
        *_network(),
        *(_namespaces(context) if usable else ()),
        _ptrace(),
        *_processor(),
    ]


def _engine(context: Context, host: Host) -> Iterator[HostCheck]:
    try:
        engine = Engine(context)
    except NoEngine as error:
        yield HostCheck("engine", "warning", str(error), f"{error.fix}. Until then, runs use the local backend.")
        return
    info = engine.info
    yield HostCheck("engine", "ok", f"Docker {info.get('ServerVersion')} answers, and this user may use it.")
    if not any(map(engine.image_id, (base_image.DEFAULT, base_image.BOOTSTRAPPED))):
        fix = "If no registry answers, the first run must be root's, for debootstrap; or name one with --base-image."
        yield HostCheck("base image", "warning", f"The first run will pull {base_image.DEFAULT}.", fix)
    with contextlib.suppress(OSError, KeyError):
        yield _disk("engine's disk", Path(info["DockerRootDir"]).parent, "Free space there, or use --backend local.")
    yield toolkit(info, host)


def toolkit(info: dict[str, Any], host: Host) -> HostCheck:
    """How Docker, of which `info` is its own account, can hand a card to a container."""
    check, named = "container toolkit", cards.cdi_names(info)
    if cards.has_hook(info):
        return HostCheck(check, "ok", "NVIDIA's Container Toolkit is installed.")
    if named and all(card.uuid in named for card in host.cards):
        return HostCheck(check, "ok", "Docker hands cards to containers through CDI.")
    if named:
        fix = "Run `nvidia-ctk cdi generate --device-name-strategy=uuid --output=/etc/cdi/nvidia.yaml`."
        return HostCheck(check, "warning", "The CDI specification does not name every card by its UUID.", fix)
    if host.cards:
        fix = "Install nvidia-container-toolkit and restart Docker, or use --backend local."
        return HostCheck(check, "warning", "Docker cannot hand a card to a container.", fix)
    return HostCheck(check, "ok", "It is not installed, and without a card it is not needed.")


def _gpu(host: Host) -> Iterator[HostCheck]:
    if not host.driver:
        fix = "For GPU cells, install NVIDIA's driver, and restart after an upgrade. CPU cells need none."
        yield HostCheck("driver", "warning", f"GPU cells will be skipped: {host.no_gpu_because}", fix)
        return
    yield HostCheck("driver", "ok", f"NVIDIA's driver is {host.driver}.")
    for card in host.cards:
        yield HostCheck(
            "cards", "ok", f"{card.place}: {card.model}, capability {card.capability}, {units.size(card.memory)}."
        )
    if not host.cards:
        yield HostCheck("cards", "warning", f"GPU cells will be skipped: {host.no_gpu_because}", "Check `nvidia-smi`.")


def _cache(context: Context) -> Iterator[HostCheck]:
    fix = "Set TFMATRIX_CACHE to a folder on a larger disk that you can write."
    try:
        writable = os.access(context.cache.folder(), os.W_OK)
    except (UserError, OSError):
        writable = False
    if not writable:
        yield HostCheck("permissions", "problem", f"The cache {context.cache.root} cannot be written.", fix)
        return
    yield HostCheck("permissions", "ok", f"The cache {context.cache.root} can be written.")
    yield _disk("disk", context.cache.root, fix)


def _disk(check: str, path: Path, fix: str) -> HostCheck:
    free = shutil.disk_usage(path).free
    if free >= ENOUGH_DISK:
        return HostCheck(check, "ok", f"{units.size(free)} is free at {path}.")
    message = f"Only {units.size(free)} is free at {path}, and one environment takes 1 to 5 GB."
    return HostCheck(check, "problem" if free < LEAST_DISK and check == "disk" else "warning", message, fix)


def _network() -> Iterator[HostCheck]:
    sources = read_sources()
    addresses = {"index": f"{sources.index}/tensorflow/", "conda-forge": f"{sources.channel}/noarch/repodata.json.zst"}
    for check, url in addresses.items():
        shown, accept = without_credentials(url), {"Accept": "application/vnd.pypi.simple.v1+json, */*;q=0.1"}
        try:
            response = client().request("GET" if check == "index" else "HEAD", url, headers=accept, timeout=10)
            response.raise_for_status()
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            reason = without_credentials(str(error)).partition("\n")[0].rstrip(".")
            fix = "Check the network, and HTTPS_PROXY, SSL_CERT_FILE, PIP_INDEX_URL and CONDA_CHANNEL_ALIAS."
            yield HostCheck(check, "warning", f"Only cached environments will work. {shown} gives: {reason}.", fix)
            continue
        if check == "index" and "upload-time" not in response.text:
            yield HostCheck(check, "warning", f"{shown} gives no upload times.", "Use --as-of today, or PyPI itself.")
        else:
            yield HostCheck(check, "ok", f"{shown} answers.")


def _namespaces(context: Context) -> Iterator[HostCheck]:
    if LocalBackend(Conda(Downloads(Index(context))), Options()).can_bind:
        yield HostCheck("namespaces", "ok", "The local backend can mount data read-only and cut the network.")
    else:
        fix = "Use the Docker backend, or allow unprivileged user namespaces."
        yield HostCheck("namespaces", "warning", "The local backend cannot mount read-only or cut the network.", fix)


def _ptrace() -> HostCheck:
    """py-spy is tried on a real process that allows it in the way that a cell does."""
    code = f"import ctypes; ctypes.CDLL(None).prctl(0x59616D61, {os.getpid()}, 0, 0, 0); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as target, contextlib.suppress(OSError):  # type: ignore[call-overload]
        target.stdout.readline()
        if subprocess.run([py_spy(), "dump", "--pid", str(target.pid)], capture_output=True).returncode == 0:
            return HostCheck("ptrace", "ok", "py-spy can read a hung cell's native stacks.")
    fix = "Set kernel.yama.ptrace_scope to 1 or 0; inside a container, add the SYS_PTRACE capability."
    return HostCheck("ptrace", "warning", "py-spy cannot read processes, so local hangs show only Python stacks.", fix)


def _processor() -> Iterator[HostCheck]:
    with contextlib.suppress(OSError):
        if " avx" not in Path("/proc/cpuinfo").read_text():
            fix = "Use another host, or let the virtual machine see the processor's AVX."
            yield HostCheck("processor", "problem", "TensorFlow's wheels need AVX, which this processor lacks.", fix)


def support(host: Host) -> list[Support]:
    """Each model of card against each minor, with the CUDA and cuDNN that it was built for."""
    rows: list[Support] = []
    for card in {card.model: card for card in host.cards}.values():
        for minor in sorted(table("cuda")["tensorflow"], key=Version):
            runs, remark = _supports(minor, host.driver, card)
            if rows and (rows[-1].card, rows[-1].runs, rows[-1].remark) == (card.model, runs, remark):
                rows[-1] = Support(card.model, (*rows[-1].tensorflow, minor), runs, remark)
            else:
                rows.append(Support(card.model, (minor,), runs, remark))
    return rows


def _supports(minor: str, driver: str, card: Card) -> tuple[bool, str]:
    build = compatibility.build_of(minor)
    found = compatibility.check_card(minor, build.cuda, build.cudnn, driver, card)
    if found.blocker:
        return False, found.blocker.replace(f"TensorFlow {minor}", "these wheels")
    return True, "Kernels are compiled from PTX at first use." if found.compiles_ptx else ""
