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


class Process:
    def __init__(self, stat):
        # type: (list[str]) -> None
        """`stat` holds the fields of /proc/PID/stat that follow the command's name."""
        self.parent = int(stat[1])
        user_ticks = int(stat[11])
        system_ticks = int(stat[12])
        self.ticks = user_ticks + system_ticks


def snapshot():
    # type: () -> dict[int, Process]
    """Every process that is alive, by its id."""
    processes = {}
    for name in os.listdir("/proc"):
        if not name.isdigit():
            continue
        pid = int(name)
        stat = read(pid, "stat").rpartition(")")[2].split()
        if stat and stat[0] != "Z":
            processes[pid] = Process(stat)
    return processes


def catches(pid, number):
    # type: (int, int) -> bool
    """Whether the process has a handler for this signal."""
    words = read(pid, "status").partition("SigCgt:")[2].split()
    if not words:
        return False
    mask = int(words[0], 16)
    bit = 1 << (number - 1)
    return bool(mask & bit)


def send_signal(number, pids):
    # type: (int, list[int]) -> None
    for pid in pids:
        if catches(pid, number):
            os.kill(pid, number)


def descendants(root, processes):
    # type: (int, dict[int, Process]) -> list[int]
    family = [root]
    for parent in family:  # The list grows while it is read, one generation after another.
        children = [pid for pid in processes if processes[pid].parent == parent]
        family.extend(sorted(children))
    return family[1:]


def print_descendants(root):
    # type: (int) -> None
    before = snapshot()
    start = time.time()
    time.sleep(1)
    after = snapshot()
    seconds = time.time() - start
    ticks_of_one_core = seconds * os.sysconf("SC_CLK_TCK")

    rows = []
    for pid in descendants(root, after):
        now = after[pid]
        earlier = before.get(pid, now)
        cores = (now.ticks - earlier.ticks) / ticks_of_one_core
        command = read(pid, "cmdline").replace("\0", " ").strip()
        rows.append({"pid": pid, "cores": cores, "command": command[:200]})
    print("\n" + json.dumps(rows))


def main():
    # type: () -> None
    if sys.argv[1] == "--signal":
        pids = [int(word) for word in sys.argv[3:]]
        send_signal(int(sys.argv[2]), pids)
    else:
        print_descendants(int(sys.argv[1]))


if __name__ == "__main__":
    main()
