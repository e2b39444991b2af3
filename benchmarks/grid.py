"""The time to a grid of 3 TensorFlow versions x 12 short cells, and to a bisection, beside what a user would write.

The contenders run one after another. Each runs once from an empty cache. On ready environments, those that the closest
ratios depend on take several rounds. The local backend always runs, since the others are held against it.
"""

import argparse
import contextlib
import datetime
import json
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.measuring import Stopwatch
from benchmarks.peers import BINARY_SEARCH, Peers, Version

from tfmatrix.backends.docker.engine import Engine
from tfmatrix.gpu.host import cores
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index
from tfmatrix.util import units

VERSIONS = ("2.15.0", "2.18.0", "2.21.0")
"""Not those that the tests use, whose images the engine may already have."""
CELLS = 12
NUMBERS = ",".join(map(str, range(CELLS)))
GRID = f"cell/short_fit.py --tf {','.join(VERSIONS)} --param n={NUMBERS} --device cpu"
COLD = "empty cache: "


@dataclass(frozen=True)
class Ratio:
    measure: str
    value: float
    at_least: float = 0
    at_most: float = 0

    @property
    def target(self) -> str:
        return f"at least {self.at_least}" if self.at_least else f"at most {self.at_most}"

    @property
    def is_met(self) -> bool:
        return self.value >= self.at_least if self.at_least else self.value <= self.at_most


@dataclass
class Bench:
    watch: Stopwatch
    rounds: int
    ratios: list[Ratio] = field(default_factory=list)

    def seconds(self, name: str) -> float:
        return self.watch.figures[name].seconds

    def tfmatrix(self, cache: str, words: str) -> str:
        return f"TFMATRIX_CACHE={self.watch.folder}/cache-{cache} tfmatrix {words}"

    def ours(self, backend: str, *flags: str) -> str:
        return self.tfmatrix(backend, f"run {GRID} --backend {backend} {' '.join(flags)}")

    def grid(self, name: str, command: str) -> None:
        output = self.watch.time(name, command)
        count = len(VERSIONS) * CELLS
        if output.count("cell done") != count and f"{count} passed" not in output:
            sys.exit(f"{name} did not finish every cell:\n{output[-2000:]}")

    def in_rounds(self, commands: dict[str, str]) -> None:
        for _ in range(self.rounds):
            for name, command in commands.items():
                self.grid(name, command)

    def locations(self, backend: str) -> list[str]:
        built = self.watch.shell(self.tfmatrix(backend, f"build {GRID} --backend {backend} --json 2>/dev/null"))
        return [each["location"] for each in json.loads(built)["environments"]]


def begin(bench: Bench) -> Peers:
    """Build the local environments, and hand their pins and Pythons to the peers."""
    bench.grid(f"{COLD}tfmatrix, local", bench.ours("local", "--warm"))
    cache = bench.watch.folder / "cache-local"
    locks = {lock["tensorflow"]: lock for lock in (json.loads(p.read_text()) for p in cache.glob("locks/*.json"))}
    versions = []
    for name, environment in zip(VERSIONS, bench.locations("local"), strict=True):
        packages = locks[name]["packages"]
        pins = {package["name"]: package["version"] for package in packages}
        wheels = [cache / "files" / package["sha256"] / package["filename"] for package in packages]
        versions.append(Version(name, Path(environment, "bin/python").resolve(), pins, wheels))
    peers = Peers(bench.watch.folder, versions, CELLS, cores())
    peers.write()
    return peers


def bare_xargs(bench: Bench, peers: Peers) -> str:
    return peers.xargs([f"{each}/bin/python" for each in bench.locations("local")])


def local(bench: Bench, peers: Peers) -> None:
    folder = bench.watch.folder
    bench.watch.shell(f"uv venv -q --python {sys.executable} tox-venv && uv pip install -q -p tox-venv tox tox-uv")
    commands = {"uv and xargs": peers.uv_and_xargs(), "nox": peers.nox(), "tox-uv": peers.tox()}
    for name, command in commands.items():
        with_its_cache = f"export UV_CACHE_DIR={folder}/peers-cache; {command}"
        bench.grid(COLD + name, with_its_cache)
        if name != "uv and xargs":  # Once its environments are ready, it is xargs.
            bench.grid(name, with_its_cache)
        bench.watch.shell("rm -rf peers-cache venv-* .nox .tox")
    warm, fresh = "tfmatrix, local, warm", "tfmatrix, local, fresh"
    bench.in_rounds(
        {"xargs": bare_xargs(bench, peers), fresh: bench.ours("local"), warm: bench.ours("local", "--warm")}
    )

    fastest_cold = min(bench.seconds(COLD + name) for name in commands)
    fastest = min(map(bench.seconds, ("xargs", "nox", "tox-uv")))
    cold = bench.seconds(f"{COLD}tfmatrix, local")
    bench.ratios += [
        Ratio("Empty cache, local: the fastest peer / tfmatrix", fastest_cold / cold, at_least=1.5),
        Ratio("Warm cells: the fastest peer / tfmatrix", fastest / bench.seconds(warm), at_least=4),
        Ratio("Fresh cells, local / bare xargs", bench.seconds(fresh) / bench.seconds("xargs"), at_most=1.05),
    ]


def apptainer(bench: Bench, peers: Peers) -> None:
    fresh = "tfmatrix, Apptainer, fresh"
    bench.locations("apptainer")
    bare = "xargs, in Apptainer's rounds"
    bench.in_rounds({bare: bare_xargs(bench, peers), fresh: bench.ours("apptainer")})
    ratio = bench.seconds(fresh) / bench.seconds(bare)
    bench.ratios.append(Ratio("Fresh cells, Apptainer / bare xargs", ratio, at_most=1.2))
    bench.watch.shell("rm -rf cache-apptainer")


def docker(bench: Bench, peers: Peers) -> None:
    with contextlib.ExitStack() as stack:
        stack.callback(bench.watch.shell, bench.tfmatrix("docker", "gc --all"))
        bench.grid(f"{COLD}tfmatrix, Docker", bench.ours("docker", "--warm"))
        images = bench.locations("docker")
        chains = [path.read_text() for path in bench.watch.folder.glob("results/*/environments/*/Dockerfile")]
        own = (next(chain for chain in chains if f"# {image}\n" in chain) for image in images)
        peers.write_dockerfiles([re.findall(r"^FROM (tfmatrix-python:\S+)", chain, re.MULTILINE)[0] for chain in own])
        stack.callback(bench.watch.shell, f"docker rmi {' '.join(peers.images())} || true")
        bench.watch.time(f"{COLD}docker build", peers.docker_build())
        bench.grid("xargs with docker run", peers.docker_run(peers.images()))
    theirs = bench.seconds(f"{COLD}docker build") + bench.seconds("xargs with docker run")
    ratio = theirs / bench.seconds(f"{COLD}tfmatrix, Docker")
    bench.ratios.append(Ratio("Empty cache, Docker: docker build and run / tfmatrix", ratio, at_least=1.5))


def layers(bench: Bench, peers: Peers) -> None:
    """Both times are those of a whole `tfmatrix build`, with its lock and its trial import."""
    engine = Engine(Context())
    names = ("the first image", "an image with another Keras")
    build = "build cell/short_fit.py --tf 2.18.0 --device cpu --backend docker"
    sizes = [engine.api.df()["LayersSize"]]
    try:
        for name, flags in zip(names, ("", "--with keras==3.7.0"), strict=True):
            bench.watch.time(name, bench.tfmatrix("layers", f"{build} {flags}"))
            sizes.append(engine.api.df()["LayersSize"])
    finally:
        bench.watch.shell(bench.tfmatrix("layers", "gc --all"))
    measure = "An image that differs by one small package / the first"
    before, with_one, with_both = sizes
    bench.ratios += [
        Ratio(f"{measure}, in time", bench.seconds(names[1]) / bench.seconds(names[0]), at_most=0.15),
        Ratio(f"{measure}, in disk", (with_both - with_one) / (with_one - before), at_most=0.15),
    ]


def bisection(bench: Bench, peers: Peers) -> None:
    folder = bench.watch.folder
    index = Index(Context(folder / "cache-local"))
    project = index.project("tensorflow-cpu")
    lines = []
    for version in project.releases:
        wheel = project.wheel(version, "3.10")
        if wheel and not version.is_prerelease and (2, 8, 0) <= version.release <= (2, 18, 0):
            lines.append(f"{version} {datetime.date.fromisoformat(wheel.uploaded) + datetime.timedelta(days=1)}\n")
    (folder / "releases.txt").write_text("".join(lines))
    conda = Conda(Downloads(index))
    python = conda.prefix(conda.solve("python 3.10.*"), "Python 3.10") / "bin/python"

    script = "cell/wrappers_gone.py"
    ours = f"bisect {script} --good 2.8.0 --bad 2.18.0 --device cpu --backend local --no-blame"
    theirs = f"export UV_CACHE_DIR={folder}/peers-cache PYTHON={python} SCRIPT={script}; {BINARY_SEARCH}"
    commands = {f"{COLD}a binary search in shell": theirs, f"{COLD}tfmatrix bisect": bench.tfmatrix("bisect", ours)}
    for name, command in commands.items():
        output = bench.watch.time(name, command)
        if not re.search(r"(first bad release is|starts to fail in TensorFlow) 2\.13\.0", output):
            sys.exit(f"{name} did not find 2.13.0:\n{output[-2000:]}")
        bench.watch.shell("rm -rf peers-cache venv-* cache-bisect")
    in_shell, with_tfmatrix = map(bench.seconds, commands)
    measure = "Bisecting 2.8 to 2.18 from an empty cache: a binary search in shell / tfmatrix"
    bench.ratios.append(Ratio(measure, in_shell / with_tfmatrix, at_least=1.5))


PARTS: dict[str, Callable[[Bench, Peers], None]] = {
    part.__name__: part for part in (local, apptainer, docker, layers, bisection)
}


def report(bench: Bench) -> None:
    print(
        "| Contender | Seconds | Core-seconds | Memory | Disk | Open files | Threads |\n|---|---|---|---|---|---|---|"
    )
    for name, figure in bench.watch.figures.items():
        times = f"{figure.seconds:.1f} | {figure.processor_seconds:.0f}"
        peaks = f"{units.size(figure.memory)} | {units.size(figure.disk)} | {figure.files} | {figure.threads}"
        print(f"| {name} | {times} | {peaks} |")
    print("\n| Measure | Ratio | Target | Met |\n|---|---|---|---|")
    for ratio in bench.ratios:
        print(f"| {ratio.measure} | {ratio.value:.2f} | {ratio.target} | {'yes' if ratio.is_met else 'no'} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--figures", type=Path, default=Path("results/bench.json"), help="where each is saved")
    arguments = parser.parse_args()
    if not set(arguments.parts) <= PARTS.keys():
        parser.error(f"The parts are {', '.join(PARTS)}.")
    with tempfile.TemporaryDirectory(prefix="tfmatrix-bench-") as name:
        folder = Path(name)
        (folder / "cell").mkdir()
        for script in ("short_fit.py", "wrappers_gone.py"):
            shutil.copy(Path(__file__).with_name(script), folder / "cell")
        shutil.copy(folder / "cell/short_fit.py", folder)
        bench = Bench(Stopwatch(folder, arguments.figures), arguments.rounds)
        peers = begin(bench)
        for part in arguments.parts or PARTS:
            PARTS[part](bench, peers)
    report(bench)
    return int(not all(ratio.is_met for ratio in bench.ratios))


if __name__ == "__main__":
    sys.exit(main())
