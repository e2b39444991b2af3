"""The user's own index and channel settings, as pip, uv and conda would read them."""

import configparser
import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from tfmatrix.util.nesting import parse_toml

PYPI = "https://pypi.org/simple"
CONDA_FORGE = "https://conda.anaconda.org/conda-forge"


@dataclass(frozen=True)
class Sources:
    index: str = PYPI
    extra_indexes: tuple[str, ...] = ()
    channel: str = CONDA_FORGE

    @property
    def indexes(self) -> tuple[str, ...]:
        """Every index, in the order in which they are asked."""
        return (*self.extra_indexes, self.index)


def read_sources() -> Sources:
    """Variables come before files, and uv's settings before pip's."""
    pip_config = _pip_config()
    index = _main_index(pip_config).rstrip("/")
    extra_indexes = tuple(url.rstrip("/") for url in _extra_indexes(pip_config))
    return Sources(index, extra_indexes, _channel())


def without_credentials(text: str) -> str:
    """The text without the user name and password of any address in it."""
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)


def _main_index(pip_config: dict[str, str]) -> str:
    if url := _first_variable("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        return url
    if url := _index_in_uv_files():
        return url
    if url := pip_config.get("index-url"):
        return url
    return PYPI


def _extra_indexes(pip_config: dict[str, str]) -> list[str]:
    if urls := _first_variable("UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"):
        return urls.split()
    return pip_config.get("extra-index-url", "").split()


def _channel() -> str:
    if alias := os.environ.get("CONDA_CHANNEL_ALIAS"):
        return f"{alias.rstrip('/')}/conda-forge"
    return CONDA_FORGE


def _first_variable(*names: str) -> str | None:
    for name in names:
        if value := os.environ.get(name):
            return value
    return None


def _pip_config() -> dict[str, str]:
    """The settings that `pip install` would use. A later file, or a later section, overrides an earlier one."""
    files: list[Path | str] = [
        Path("/etc/pip.conf"),
        Path.home() / ".pip/pip.conf",
        platformdirs.user_config_path("pip") / "pip.conf",
        os.environ.get("PIP_CONFIG_FILE", ""),
    ]
    parser = configparser.RawConfigParser()
    with contextlib.suppress(configparser.Error, UnicodeError):
        parser.read(files)
    settings = {}
    for section in ("global", "install"):
        if parser.has_section(section):
            for key, value in parser[section].items():
                settings[key.replace("_", "-")] = value
    return settings


def _index_in_uv_files() -> str | None:
    for path in (platformdirs.user_config_path("uv") / "uv.toml", Path("/etc/uv/uv.toml")):
        try:
            config = parse_toml(path.read_text(encoding="utf-8"))
        except (OSError, ValueError):
            continue
        if url := _index_in_uv_config(config):
            return str(url)
    return None


def _index_in_uv_config(config: dict[str, Any]) -> object:
    defaults = [entry for entry in config.get("index", ()) if entry.get("default")]
    if defaults and defaults[0]["url"]:
        return defaults[0]["url"]
    if url := config.get("index-url"):
        return url
    return config.get("pip", {}).get("index-url")
