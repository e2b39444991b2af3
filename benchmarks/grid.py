"""The time to a grid of 3 TensorFlow versions x 12 short cells, beside what a user would write instead.

Every contender runs once from an empty cache, and once on ready environments. Those that the closest ratios depend on
then take further rounds, and keep their quickest, since other work on the host only ever adds time.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.peers import Peers, Version

from tfmatrix.gpu.host import cores

VERSIONS = ("2.15.0", "2.18.0", "2.21.0")
"""Not those that the tests use, whose images the engine may already have."""
CELLS = 12
CLOSEST = {
    "local": ("tfmatrix, local, warm", "xargs", "tfmatrix, local, fresh"),
    "docker": ("tfmatrix, docker, warm", "xargs with docker run", "tfmatrix, docker, fresh"),
}
FRESH_TARGET = {"local": 1.08, "docker": 1.25}
NUMBERS = ",".join(map(str, range(CELLS)))
RUN = f"tfmatrix run cell/short_fit.py --tf {','.join(VERSIONS)} --param n={NUMBERS} --device cpu"


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cold: dict[str, float] = {}
        self.ready: dict[str, float] = {}
        self.commands: dict[str, str] = {}
        self.env = os.environ | {"UV_SYSTEM_CERTS": "1", "TFMATRIX_CACHE_LIMIT": "100G"}
        self.env["PATH"] = f"{Path(sys.executable).parent}:{self.env['PATH']}"
        for name in ("VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE"):
            self.env.pop(name, None)

    def shell(self, command: str) -> str:
        done = subprocess.run(["bash", "-c", command], cwd=self.folder, env=self.env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{command}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
        return done.stdout + done.stderr

    def time(self, name: str) -> float:
        os.sync()
        began = time.perf_counter()
        output = self.shell(self.commands[name])
        seconds, count = time.perf_counter() - began, len(VERSIONS) * CELLS
        if output.count("cell done") != count and f"{count} passed" not in output:
            sys.exit(f"{name} did not finish every cell:\n{output[-2000:]}")
        print(f"{name}: {seconds:.1f} s", file=sys.stderr, flush=True)
        return seconds

    def enter(self, name: str, command: str, from_empty: bool = True) -> None:
        self.commands[name] = command
        if from_empty:
            self.cold[name] = self.time(name)

    def ours(self, backend: str) -> list[str]:
        """Enters tfmatrix on a backend, and returns its environments."""
        cache = f"TFMATRIX_CACHE={self.folder}/cache-{backend}"
        self.enter(f"tfmatrix, {backend}, warm", f"{cache} {RUN} --backend {backend} --warm")
        self.enter(f"tfmatrix, {backend}, fresh", f"{cache} {RUN} --backend {backend}", from_empty=False)
        built = self.shell(f"{cache} {RUN.replace('run', 'build', 1)} --backend {backend} --json 2>/dev/null")
        return [each["location"] for each in json.loads(built)["environments"]]

    def versions(self, environments: list[str]) -> list[Version]:
        cache = self.folder / "cache-local"
        locks = {lock["tensorflow"]: lock for lock in (json.loads(p.read_text()) for p in cache.glob("locks/*.json"))}
        return [
            Version(
                name,
                Path(environment, "bin/python").resolve(),
                {package["name"]: package["version"] for package in locks[name]["packages"]},
                [cache / "files" / package["sha256"] / package["filename"] for package in locks[name]["packages"]],
            )
            for name, environment in zip(VERSIONS, environments, strict=True)
        ]

    def bare(self) -> Peers:
        """Enters tfmatrix's local backend, and xargs over its environments. The other peers get their pins."""
        environments = self.ours("local")
        peers = Peers(self.folder, self.versions(environments), CELLS, cores())
        peers.write()
        self.enter("xargs", peers.xargs([f"{each}/bin/python" for each in environments]), from_empty=False)
        return peers

    def local(self, peers: Peers) -> None:
        self.shell(f"uv venv -q --python {sys.executable} tox-venv && uv pip install -q -p tox-venv tox tox-uv")
        for name, command in ("uv and xargs", peers.uv_and_xargs()), ("nox", peers.nox()), ("tox-uv", peers.tox()):
            self.enter(name, f"export UV_CACHE_DIR={self.folder}/uv-{name[:3].strip()}; {command}")
        del self.commands["uv and xargs"]  # once its environments are ready, it is xargs

    def docker(self, peers: Peers, stack: contextlib.ExitStack) -> None:
        stack.callback(self.shell, f"TFMATRIX_CACHE={self.folder}/cache-docker tfmatrix gc --all")
        images = self.ours("docker")
        self.enter("xargs with docker run", peers.docker_run(images), from_empty=False)
        chains = [path.read_text() for path in self.folder.glob("results/*/environments/*/Dockerfile")]
        own = (next(chain for chain in chains if f"# {image}\n" in chain) for image in images)
        peers.write_dockerfiles([re.findall(r"^FROM (\S+)", chain, re.M)[-1] for chain in own])
        stack.callback(self.shell, f"docker rmi {' '.join(peers.images())} || true")
        self.enter("docker build and run", peers.docker_loop())
        del self.commands["docker build and run"]  # once its images are ready, it is xargs with docker run

    def ratios(self, backend: str) -> list[tuple[str, float, str, bool]]:
        """Each measure with its ratio, its target, and whether that is met. The peers are those of the same kind."""
        cold, ready = (
            {name: seconds for name, seconds in times.items() if ("docker" in name) == (backend == "docker")}
            for times in (self.cold, self.ready)
        )
        fastest_cold, fastest = (min(t for n, t in each.items() if "tfmatrix" not in n) for each in (cold, ready))
        warm, bare, fresh = CLOSEST[backend]
        at_least = [
            (f"Ready, warm, {backend}: the fastest peer / tfmatrix", fastest / ready[warm], 3),
            (f"Empty cache, {backend}: the fastest peer / tfmatrix", fastest_cold / cold[warm], 1.5),
        ]
        at_most = [
            (f"Ready, fresh, {backend}: tfmatrix / {name}", ready[fresh] / self.ready[name], FRESH_TARGET[backend])
            for name in dict.fromkeys((bare, "xargs"))
        ]
        return [
            *((name, ratio, f"at least {bound}", ratio >= bound) for name, ratio, bound in at_least),
            *((name, ratio, f"at most {bound}", ratio <= bound) for name, ratio, bound in at_most),
        ]

    def report(self, backends: list[str]) -> int:
        print("| Contender | Empty cache, s | Environments ready, s |\n|---|---|---|")
        for name in self.cold | self.ready:
            print(f"| {name} | {' | '.join(f'{t[name]:.1f}' if name in t else '' for t in (self.cold, self.ready))} |")
        rows = [row for backend in backends for row in self.ratios(backend)]
        print("\n| Measure | Ratio | Target | Met |\n|---|---|---|---|")
        for name, ratio, target, met in rows:
            print(f"| {name} | {ratio:.2f} | {target} | {'yes' if met else 'no'} |")
        return int(not all(met for *_, met in rows))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--backend", choices=CLOSEST, help="only this backend's peers, in less time and disk")
    arguments = parser.parse_args()
    backends = [arguments.backend] if arguments.backend else list(CLOSEST)
    with contextlib.ExitStack() as stack:
        bench = Bench(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tfmatrix-bench-"))))
        (bench.folder / "cell").mkdir()
        for folder in bench.folder, bench.folder / "cell":
            shutil.copy(Path(__file__).with_name("short_fit.py"), folder)
        peers = bench.bare()
        if "local" in backends:
            bench.local(peers)
        if "docker" in backends:
            bench.docker(peers, stack)
        closest = [name for backend in backends for name in CLOSEST[backend]]
        for name in (*bench.commands, *closest * (arguments.rounds - 1)):
            bench.ready[name] = min(bench.time(name), bench.ready.get(name, float("inf")))
        return bench.report(backends)


if __name__ == "__main__":
    sys.exit(main())
