"""The user's own index and channel settings, as pip, uv and conda would read them."""

import configparser
import contextlib
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

import platformdirs

PYPI = "https://pypi.org/simple"
CONDA_FORGE = "https://conda.anaconda.org/conda-forge"


@dataclass(frozen=True)
class Sources:
    index: str = PYPI
    extra_indexes: tuple[str, ...] = ()
    channel: str = CONDA_FORGE

    @property
    def indexes(self) -> tuple[str, ...]:
        return (*self.extra_indexes, self.index)


def read_sources() -> Sources:
    env, pip = os.environ, _pip_config()
    index = env.get("UV_DEFAULT_INDEX") or env.get("UV_INDEX_URL") or env.get("PIP_INDEX_URL")
    extra = env.get("UV_EXTRA_INDEX_URL") or env.get("PIP_EXTRA_INDEX_URL") or pip.get("extra-index-url", "")
    alias = env.get("CONDA_CHANNEL_ALIAS")
    return Sources(
        index=(index or _uv_config_index() or pip.get("index-url") or PYPI).rstrip("/"),
        extra_indexes=tuple(url.rstrip("/") for url in extra.split()),
        channel=f"{alias.rstrip('/')}/conda-forge" if alias else CONDA_FORGE,
    )


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)


def _pip_config() -> dict[str, str]:
    parser = configparser.RawConfigParser()
    files = [Path("/etc/pip.conf"), Path.home() / ".pip/pip.conf", platformdirs.user_config_path("pip") / "pip.conf"]
    with contextlib.suppress(configparser.Error, UnicodeError):
        parser.read([*files, os.environ.get("PIP_CONFIG_FILE", "")])
    sections = (parser[name] for name in ("global", "install") if parser.has_section(name))
    return {key.replace("_", "-"): value for section in sections for key, value in section.items()}


def _uv_config_index() -> str | None:
    for path in (platformdirs.user_config_path("uv") / "uv.toml", Path("/etc/uv/uv.toml")):
        with contextlib.suppress(OSError, ValueError):
            config = tomllib.loads(path.read_text(encoding="utf-8"))
            default = next((entry["url"] for entry in config.get("index", ()) if entry.get("default")), None)
            if url := default or config.get("index-url") or config.get("pip", {}).get("index-url"):
                return str(url)
    return None
