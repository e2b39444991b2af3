"""What a long search says of being resumed."""

from pathlib import Path


def how_to_resume(folder: Path) -> str:
    return f"If this is interrupted, repeat the command with: --resume --out {folder}"
