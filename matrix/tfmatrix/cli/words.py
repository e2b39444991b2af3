"""The words of a command as people type them, put into the form that click can parse."""

import re

FLAGS_WITH_VERSIONS = ("--tf", "--python", "--cuda", "--cudnn", "--with", "--as-of")
FLAGS_WITH_SETTINGS = ("--good", "--bad")
TARGET_SUFFIXES = (".py", ".ipynb", ".toml", ".zip")
VERSIONS = r"(v?\d|latest|nightly)[\w.,:*+-]*"
SETTING = r"[\w.-]+=.*|v?\d+(\.\d+)+(\.?[a-z]+\d+|\.\*)?|latest|nightly(:.*)?"


def split_at_dashes(words: list[str]) -> tuple[list[str], list[str]]:
    """The words before the first `--`, and the words from it onwards."""
    if "--" not in words:
        return words, []
    position = words.index("--")
    return words[:position], words[position:]


def normalised(words: list[str]) -> list[str]:
    return _spread_settings(_joined_lists(words))


def _joined_lists(words: list[str]) -> list[str]:
    """`--tf 2.14, 2.15` without quotes becomes `--tf 2.14,2.15`."""
    joined: list[str] = []
    for word in words:
        list_is_open = _last_flag(joined) in FLAGS_WITH_VERSIONS and joined[-1].endswith(",")
        if list_is_open and _looks_like_versions(word):
            joined[-1] += word
        else:
            joined.append(word)
    return joined


def _spread_settings(words: list[str]) -> list[str]:
    """`--good 2.8 numpy=1.20` becomes `--good 2.8 --good numpy=1.20`, since a click option takes one value."""
    spread: list[str] = []
    for word in words:
        flag = _last_flag(spread)
        if flag in FLAGS_WITH_SETTINGS and _looks_like_a_setting(word):
            spread.append(flag)
        spread.append(word)
    return spread


def _last_flag(words: list[str]) -> str:
    """The word before the last, which is a flag if the words end with a flag and its value."""
    if len(words) < 2:
        return ""
    return words[-2]


def _looks_like_versions(word: str) -> bool:
    if word.endswith(TARGET_SUFFIXES):
        return False
    return re.fullmatch(VERSIONS, word) is not None


def _looks_like_a_setting(word: str) -> bool:
    if word.startswith("-"):
        return False
    return re.fullmatch(SETTING, word) is not None
