"""What makes two failures the same one."""

import re

from tfmatrix.model.timeline import Raised

VARYING = re.compile(r"0x[0-9a-fA-F]+|(?<![\w/])(?:\.{0,2}/[\w.@+~-]+)+/?|[-+]?\d+(?:\.\d+)*(?:e[-+]?\d+)?")


def headline(raised: Raised) -> str:
    """The line that says what went wrong. TensorFlow often buries it under a stack of its own."""
    lines = [line.strip() for line in raised.message.splitlines() if line.strip()] or [""]
    line = lines[0]
    if re.match(r"in (user|converted) code:", line):
        line = next((each for each in reversed(lines) if re.match(r"\w+(Error|Exception): ", each)), lines[-1])
    elif line.startswith("Graph execution error") or "root error(s) found" in line:
        node = next((number for number, each in enumerate(lines) if number and each.startswith("[[")), 0)
        line = lines[node - 1] if node else lines[-1]
    elif line.startswith("Exception encountered when calling") and len(lines) > 1:
        line = lines[1]
    line = re.sub(r"\x1b\[[0-9;]*m|\{\{function_node [^}]*\}\}\s*", "", line).removeprefix(f"{raised.type}: ")
    return f"{raised.type}: {line[:400]}" if line else raised.type


def without_particulars(text: str) -> str:
    return " ".join(VARYING.sub("#", text).split())[:200]
