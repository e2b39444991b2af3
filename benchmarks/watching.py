"""What watching costs a training step, in each kind of loop.

The steps are as small as TensorFlow can make them, so nearly all of the difference is the probe's. tiny_steps.py
takes the figures inside one cell.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

LIMIT_MS = 0.3
SCRIPT = Path(__file__).with_name("tiny_steps.py")


def measure(tensorflow: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "tfmatrix", "run", str(SCRIPT), "--json"]
        command += ["--tf", tensorflow, "--device", "cpu", "--backend", "local", "--out", f"{folder}/run"]
        done = subprocess.run(command, capture_output=True, check=True)
    measures: dict[str, float] = json.loads(done.stdout)["cells"][0]["measures"]
    return measures


def main() -> int:
    worst = 0.0
    print("| TensorFlow | Loop | Unwatched, ms | Cost, ms | Cost, of a step |\n|---|---|---|---|---|")
    for tensorflow in sys.argv[1:] or ("1.14", "2.15", "latest"):
        measures = measure(tensorflow)
        loops = [name.removesuffix(" cost") for name in measures if name.endswith(" cost")]
        for loop in loops:
            plain, cost = measures[f"{loop} unwatched"], measures[f"{loop} cost"]
            worst = max(worst, cost)
            print(f"| {tensorflow} | {loop} | {plain:.2f} | {cost:.2f} | {cost / plain:.0%} |", flush=True)
    return int(worst >= LIMIT_MS)


if __name__ == "__main__":
    sys.exit(main())
