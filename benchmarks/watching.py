"""What watching costs a training step: each kind of loop, with and without the hooks, in turn.

The steps are as small as TensorFlow can make them, so nearly all of the difference is the probe's. Each side's
figure is its quickest round, since other work on the host only ever adds time.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

LIMIT_MS = 0.3
ROUNDS = 4


def measure(tensorflow: str, watch: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "tfmatrix", "run", str(Path(__file__).with_name("tiny_steps.py")), "--json"]
        command += ["--tf", tensorflow, "--device", "cpu", "--backend", "local", "--out", f"{folder}/run"]
        done = subprocess.run(command + ([] if watch else ["--no-watch"]), capture_output=True, check=True)
    measures: dict[str, float] = json.loads(done.stdout)["cells"][0]["measures"]
    return {name: value for name, value in measures.items() if name.endswith(" loop")}


def main() -> int:
    worst = 0.0
    print("| TensorFlow | Loop | Unwatched, ms | Watched, ms | Cost, ms |\n|---|---|---|---|---|")
    for tensorflow in sys.argv[1:] or ("1.14", "2.15", "latest"):
        rounds = [(measure(tensorflow, False), measure(tensorflow, True)) for _ in range(ROUNDS)]
        for loop in rounds[0][0]:
            plain, watched = (min(each[side][loop] for each in rounds) for side in (0, 1))
            worst = max(worst, watched - plain)
            print(f"| {tensorflow} | {loop[:-5]} | {plain:.2f} | {watched:.2f} | {watched - plain:.2f} |", flush=True)
    return int(worst >= LIMIT_MS)


if __name__ == "__main__":
    sys.exit(main())
