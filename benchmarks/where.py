"""What it costs `why` to find the layer at fault in a ResNet-50, beside one plain run of the script.

Memory is the peak of the summed resident sizes of the command and its children.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

SCRIPT = str(Path(__file__).with_name("resnet.py"))
LAYER = "conv3_block2_2_bn"
TFMATRIX = [sys.executable, "-m", "tfmatrix"]
MOST_TIME = 6
MOST_MEMORY = 2


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int
    output: bytes


def resident_bytes(root: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            total += process.memory_info().rss
    return total


def cost_of(command: list[str]) -> Cost:
    peak = 0
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        process = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL, env=os.environ | {"PLANT": "1"})
        while process.poll() is None:
            peak = max(peak, resident_bytes(process))
            time.sleep(0.1)
        seconds = time.perf_counter() - began
        if process.returncode:
            sys.exit(f"{command} exited with {process.returncode}.")
        output.seek(0)
        return Cost(seconds, peak, output.read())


def measure(tensorflow: str) -> tuple[Cost, Cost]:
    cell = ["--tf", tensorflow, "--device", "cpu", "--backend", "local"]
    built = subprocess.run([*TFMATRIX, "build", *cell], capture_output=True, check=True, text=True)
    environment = built.stdout.strip().rpartition(": ")[2]
    plain_command = [f"{environment}/bin/python", SCRIPT]
    cost_of(plain_command)  # This brings the environment into the page cache.
    plain = cost_of(plain_command)
    ends = ["--good", "env.PLANT=0", "--bad", "env.PLANT=1", "--compare"]
    with tempfile.TemporaryDirectory() as folder:
        where = cost_of([*TFMATRIX, "why", SCRIPT, *ends, *cell, "--no-switches", "--json", "--out", f"{folder}/run"])
    answer = json.loads(where.output)
    if [cause["layer"] for cause in answer["causes"]] != [LAYER]:
        sys.exit(f"The answer is wrong:\n{answer['text']}")
    return plain, where


def main() -> int:
    holds = True
    print("| TensorFlow | Plain run | `why --no-switches` | Time | Memory |\n|---|---|---|---|---|")
    for tensorflow in sys.argv[1:] or ("2.15", "latest"):
        plain, where = measure(tensorflow)
        time_ratio = where.seconds / plain.seconds
        memory_ratio = where.peak_bytes / plain.peak_bytes
        holds = holds and time_ratio <= MOST_TIME and memory_ratio <= MOST_MEMORY
        costs = " | ".join(f"{cost.seconds:.0f} s, {cost.peak_bytes / 1e9:.1f} GB" for cost in (plain, where))
        print(f"| {tensorflow} | {costs} | {time_ratio:.1f} | {memory_ratio:.1f} |", flush=True)
    return int(not holds)


if __name__ == "__main__":
    sys.exit(main())
