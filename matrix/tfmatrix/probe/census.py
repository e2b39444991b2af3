"""Lists the descendants of a process, with the cores that each kept busy over one second.

It runs beside a stuck cell, on any Python. With a signal's number, it then asks each for its Python stacks.
"""

import json
import os
import sys
import time


def read(pid, name):
    # type: (int, str) -> str
    try:
        with open("/proc/%d/%s" % (pid, name), "rb") as stream:
            return str(stream.read().decode("utf-8", "replace"))
    except (IOError, OSError):
        return ""


def snapshot():
    # type: () -> dict[int, tuple[int, int]]
    rows = [
        (int(name), read(int(name), "stat").rpartition(")")[2].split())
        for name in os.listdir("/proc")
        if name.isdigit()
    ]
    return {pid: (int(row[1]), int(row[11]) + int(row[12])) for pid, row in rows if row and row[0] != "Z"}


def catches(pid, number):
    # type: (int, int) -> bool
    mask = read(pid, "status").partition("SigCgt:")[2].split()
    return bool(mask and int(mask[0], 16) >> (number - 1) & 1)


def main():
    # type: () -> None
    if sys.argv[1] == "--signal":
        for pid in map(int, sys.argv[3:]):
            if catches(pid, int(sys.argv[2])):
                os.kill(pid, int(sys.argv[2]))
        return
    before, start = snapshot(), time.time()
    time.sleep(1)
    after, ticks = snapshot(), (time.time() - start) * os.sysconf("SC_CLK_TCK")
    family = [int(sys.argv[1])]
    for parent in family:
        family.extend(pid for pid in sorted(after) if after[pid][0] == parent)
    rows = [
        {
            "pid": pid,
            "cores": (after[pid][1] - before.get(pid, after[pid])[1]) / ticks,
            "command": read(pid, "cmdline").replace("\0", " ").strip()[:200],
        }
        for pid in family[1:]
    ]
    print("\n" + json.dumps(rows))


if __name__ == "__main__":
    main()
