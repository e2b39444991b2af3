"""What a user would write instead of tfmatrix. Each is a shell command that runs every cell, from one folder.

They are handed what tfmatrix has to find or fetch for itself: the pins, and the Pythons, installed. Like tfmatrix,
they compile only the bytecode that TensorFlow imports.
"""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

NOXFILE = """
import json, nox

@nox.session(venv_backend="uv", reuse_venv=True, allow_parallel=True)
@nox.parametrize("python,tf", [nox.param(python, tf, id=tf) for tf, python in json.load(open("pythons.json")).items()])
def cells(session, tf):
    session.install("--no-deps", "-r", f"{tf}/pins.txt")
    for number in range(%d):
        session.run("python", "short_fit.py", f"--n={number}")
"""
BINARY_SEARCH = """
mapfile -t releases < releases.txt
good=0 bad=$((${#releases[@]} - 1))
while ((bad - good > 1)); do
  middle=$(((good + bad) / 2))
  read -r version day <<< "${releases[middle]}"
  uv venv -q --python "$PYTHON" "venv-$version"
  uv pip install -q -p "venv-$version" "tensorflow-cpu==$version" --exclude-newer "$day" || exit
  if "venv-$version/bin/python" "$SCRIPT"; then good=$middle; else bad=$middle; fi
done
echo "The first bad release is ${releases[bad]}"
"""
"""It is handed one Python that suits every release, and each release's day. It takes both ends on trust."""
DOCKERFILE = """
FROM %s
COPY uv wheels /wheels/
RUN /wheels/uv pip install --no-cache --offline --no-deps --python /opt/tfmatrix/python/bin/python /wheels/*.whl
ENV PATH=/opt/tfmatrix/python/bin:$PATH
RUN python -c "import tensorflow as tf; tf.keras.layers.Dense"
"""


@dataclass(frozen=True)
class Version:
    tensorflow: str
    python: Path
    """The bare interpreter."""
    pins: dict[str, str]
    wheels: list[Path]


@dataclass(frozen=True)
class Peers:
    folder: Path
    versions: list[Version]
    cells: int
    cores: int

    def write(self) -> None:
        pythons = {each.tensorflow: str(each.python) for each in self.versions}
        (self.folder / "pythons.json").write_text(json.dumps(pythons))
        (self.folder / "noxfile.py").write_text(NOXFILE % self.cells)
        tox = ["[tox]", f"env_list = {', '.join(f'v{n}' for n in range(len(pythons)))}", "no_package = true"]
        for number, each in enumerate(self.versions):
            (self.folder / each.tensorflow).mkdir()
            pins = "".join(f"{name}=={version}\n" for name, version in each.pins.items())
            (self.folder / each.tensorflow / "pins.txt").write_text(pins)
            tox += [
                f"[testenv:v{number}]",
                f"base_python = {each.python}",
                "pass_env = *",
                "parallel_show_output = true",
            ]
            tox += [f"deps = -r {each.tensorflow}/pins.txt", "commands ="]
            tox += [f"    python short_fit.py --n={n}" for n in range(self.cells)]
        (self.folder / "tox.ini").write_text("\n".join(tox) + "\n")

    def xargs(self, starts: list[str]) -> str:
        lines = "".join(f"{start} short_fit.py --n={n}\\n" for start in starts for n in range(self.cells))
        return f"printf '{lines}' | xargs -P {self.cores} -L 1 env"

    def uv_and_xargs(self) -> str:
        steps = (
            f"uv venv -q --python {each.python} venv-{tf}"
            f" && uv pip install -q -p venv-{tf} --no-deps -r {tf}/pins.txt &"
            for each in self.versions
            for tf in [each.tensorflow]
        )
        return f"{' '.join(steps)} wait; {self.xargs([f'venv-{each.tensorflow}/bin/python' for each in self.versions])}"

    def nox(self) -> str:
        """A session for each version, all at once, keeps every core busy."""
        return f"nox --parallel {max(self.cores, len(self.versions))}"

    def tox(self) -> str:
        return "tox-venv/bin/tox run-parallel --parallel all"

    def docker_run(self, images: list[str]) -> str:
        return self.xargs([f"docker run --rm -v {self.folder}/cell:/cell -w /cell {image} python" for image in images])

    def images(self) -> list[str]:
        return [f"tfmatrix-bench-{os.getpid()}:{each.tensorflow}" for each in self.versions]

    def write_dockerfiles(self, python_images: list[str]) -> None:
        """These get the wheels too, since a container may have no way to the index."""
        for each, image in zip(self.versions, python_images, strict=True):
            (wheels := self.folder / each.tensorflow / "wheels").mkdir()
            for wheel in each.wheels:
                shutil.copy(wheel, wheels)
            shutil.copy(find_uv_bin(), wheels.parent)
            (wheels.parent / "Dockerfile").write_text(DOCKERFILE % image)

    def docker_build(self) -> str:
        """One at a time, since hosts have gone down under several of these builds."""
        builds = (f"docker build -q -t {image} {image.partition(':')[2]}" for image in self.images())
        return f"export DOCKER_BUILDKIT=0; {' && '.join(builds)}"
