"""The flag of each axis and option."""

IRREGULAR_FLAGS = {
    "tensorflow": "--tf",
    "gpu": "--gpus",
    "for_seconds": "--for",
    "requires": "--with",
    "system_packages": "--system-package",
}
SWITCHES_THAT_TURN_OFF = {"warm": "--no-warm", "watch": "--no-watch", "network": "--no-network"}


def flag_of(key: str) -> str:
    regular = "--" + key.replace("_", "-")
    return IRREGULAR_FLAGS.get(key, regular)
