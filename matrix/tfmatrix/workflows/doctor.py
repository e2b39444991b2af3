"""Checks of the host. Each finding that is not `ok` has its fix. The backends bring their own."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import httpx

from tfmatrix.backends import table
from tfmatrix.backends.base import NotInstalled, Unavailable
from tfmatrix.backends.host_checks import HostCheck, check_disk
from tfmatrix.gpu import compatibility
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.plan import Card, Host
from tfmatrix.runtime.context import Context
from tfmatrix.sources.http import client
from tfmatrix.sources.settings import read_sources, without_credentials
from tfmatrix.util import units

LEAST_DISK = 2 * 2**30
PREFER_JSON = {"Accept": "application/vnd.pypi.simple.v1+json, */*;q=0.1"}


@dataclass(frozen=True)
class Support:
    """Consecutive TensorFlow minors that a card can, or cannot, run for one reason."""

    card: str
    tensorflow: tuple[str, ...]
    runs: bool
    remark: str


def examine(context: Context, host: Host) -> list[HostCheck]:
    checks = []
    for name in table.containers():
        checks += _engine(name, context, host)
    checks += _gpu(host)
    checks += _cache(context)
    checks += _network()
    for name in table.BACKENDS:
        if table.runs_on_the_host(name):
            checks += table.load(name).examine(context, host)
    checks += _processor()
    return checks


def _engine(name: str, context: Context, host: Host) -> list[HostCheck]:
    try:
        return table.load(name).examine(context, host)
    except NotInstalled as error:
        return [HostCheck(name, "ok", f"{error} If you need it: {error.fix}.")]
    except (Unavailable, CellError) as error:
        return [HostCheck(name, "warning", str(error), "Mend its set-up on this host, or use another --backend.")]


def _gpu(host: Host) -> list[HostCheck]:
    skipped = f"GPU cells will be skipped: {host.no_gpu_because}"
    if not host.driver:
        fix = "For GPU cells, install NVIDIA's driver, and restart after an upgrade. CPU cells need none."
        return [HostCheck("driver", "warning", skipped, fix)]
    checks = [HostCheck("driver", "ok", f"NVIDIA's driver is {host.driver}.")]
    for card in host.cards:
        description = f"{card.place}: {card.model}, capability {card.capability}, {units.size(card.memory)}."
        checks.append(HostCheck("cards", "ok", description))
    if not host.cards:
        checks.append(HostCheck("cards", "warning", skipped, "Check `nvidia-smi`."))
    return checks


def _cache(context: Context) -> list[HostCheck]:
    root = context.cache.root
    fix = "Set TFMATRIX_CACHE to a folder on a larger disk that you can write."
    if not context.cache.is_writable():
        return [HostCheck("permissions", "problem", f"The cache {root} cannot be written.", fix)]
    return [
        HostCheck("permissions", "ok", f"The cache {root} can be written."),
        check_disk("disk", root, fix, LEAST_DISK),
    ]


def _network() -> list[HostCheck]:
    sources = read_sources()
    return [
        _reach("index", "GET", f"{sources.index}/tensorflow/", needs_upload_times=True),
        _reach("conda-forge", "HEAD", f"{sources.channel}/noarch/repodata.json.zst"),
    ]


def _reach(check: str, method: str, url: str, needs_upload_times: bool = False) -> HostCheck:
    shown = without_credentials(url)
    try:
        response = client().request(method, url, headers=PREFER_JSON, timeout=10)
        response.raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        first_line = without_credentials(str(error)).partition("\n")[0]
        reason = first_line.rstrip(".")
        fix = "Check the network, and HTTPS_PROXY, SSL_CERT_FILE, PIP_INDEX_URL and CONDA_CHANNEL_ALIAS."
        return HostCheck(check, "warning", f"Only cached environments will work. {shown} gives: {reason}.", fix)
    if needs_upload_times and "upload-time" not in response.text:
        return HostCheck(check, "warning", f"{shown} gives no upload times.", "Use --as-of today, or PyPI itself.")
    return HostCheck(check, "ok", f"{shown} answers.")


def _processor() -> list[HostCheck]:
    try:
        description = Path("/proc/cpuinfo").read_text()
    except OSError:
        return []
    if " avx" in description:
        return []
    fix = "Use another host, or let the virtual machine see the processor's AVX."
    return [HostCheck("processor", "problem", "TensorFlow's wheels need AVX, which this processor lacks.", fix)]


def support(host: Host) -> list[Support]:
    """Each model of card against each minor, with the CUDA and cuDNN that it was built for."""
    by_model = {card.model: card for card in host.cards}
    rows = []
    for card in by_model.values():
        minors = [_support_of(minor, host.driver, card) for minor in compatibility.known_minors()]
        rows += _merge_neighbours(minors)
    return rows


def _support_of(minor: str, driver: str, card: Card) -> Support:
    build = compatibility.build_of(minor)
    found = compatibility.check_card(minor, build.cuda, build.cudnn, driver, card)
    remark = ""
    if found.blocker:
        remark = found.blocker.replace(f"TensorFlow {minor}", "these wheels")
    elif found.compiles_ptx:
        remark = "Kernels are compiled from PTX at first use."
    return Support(card.model, (minor,), not found.blocker, remark)


def _merge_neighbours(rows: list[Support]) -> list[Support]:
    merged = rows[:1]
    for row in rows[1:]:
        last = merged[-1]
        if row.runs == last.runs and row.remark == last.remark:
            merged[-1] = dataclasses.replace(last, tensorflow=last.tensorflow + row.tensorflow)
        else:
            merged.append(row)
    return merged
