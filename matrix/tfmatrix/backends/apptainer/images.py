"""Apptainer's images, as folders in the cache. `ImageEngine` says what each method does.

A folder starts without FUSE, which a SIF file needs. Each holds hard links to its parent's files, and is read-only.
"""

import contextlib
import os
import secrets
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends import as_root, table
from tfmatrix.backends.containers import mounts, packing
from tfmatrix.backends.containers.engine import DEFAULT_PATH, Root, parse_variables
from tfmatrix.backends.containers.program import find_program, last_line, with_registry
from tfmatrix.backends.containers.recipe import Recipe, read_recipe
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.runtime.context import Context
from tfmatrix.runtime.tools import run_tool
from tfmatrix.util.files import digest, read_cached, remove_tree, write_atomic, write_json

FACTS = "image.json"
SIZES = "sizes.json"
"""The size of each file, by which damage is found."""
VARIABLES_SCRIPT = ".singularity.d/env/90-tfmatrix.sh"
"""With it, Apptainer's own command line finds the image's Python too."""
CONTAINED = ("--userns", "--containall", "--no-eval", "--no-mount=home,cwd,hostfs", "--pwd=/")
"""By default, Apptainer shares the home folder, /tmp, the working folder, the variables and the processes."""
SITE_PREFIXES = ("APPTAINER", "SINGULARITY")
"""A site's variables, such as APPTAINER_BIND, would open the container up again."""
FOR_PULLING = ("_DOCKER_USERNAME", "_DOCKER_PASSWORD", "_CACHEDIR")
SET_BY_APPTAINER = (*SITE_PREFIXES, "HOME", "PWD", "PS1", "PROMPT_COMMAND", "TERM", "SHLVL", "_")
PROXIES = ("http_proxy", "https_proxy", "no_proxy")


@dataclass(frozen=True)
class Facts:
    name: str
    id: str
    variables: dict[str, str]
    bytes: int
    """With those of the images below it."""


class ApptainerImages:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._prefix = table.BACKENDS[table.APPTAINER].image_prefix
        self._store = context.cache.root / self._prefix
        variables = {name: value for name, value in os.environ.items() if _may_reach_apptainer(name)}
        self.program = find_program(context, table.APPTAINER, variables)

    def root_of(self, name: str) -> Path:
        return self._folder(name) / "root"

    def _folder(self, name: str) -> Path:
        return self._store / digest(name)

    def _facts(self, name: str) -> Facts | None:
        return read_cached(self._folder(name) / FACTS, Facts)

    def image_id(self, name: str) -> str | None:
        facts = self._facts(name)
        return facts.id if facts else None

    def variables(self, name: str) -> dict[str, str]:
        facts = self._facts(name)
        if facts is None:
            raise CellError(Kind.HOST, f"The image {name} has gone from {self._store}.")
        return facts.variables

    def sizes(self) -> dict[str, int]:
        every = [read_cached(path, Facts) for path in self._store.glob(f"*/{FACTS}")]
        return {facts.name: facts.bytes for facts in every if facts}

    def remove(self, name: str) -> bool:
        """It is moved whole before it is emptied, so that a kill leaves nothing that looks ready."""
        with self._scratch() as scratch, contextlib.suppress(FileNotFoundError):
            self._folder(name).rename(scratch / "removed")
        return True

    def damaged_files(self, name: str) -> list[Path]:
        """A cluster may purge the files of its scratch disk that nobody has read for some weeks."""
        folder = self._folder(name)
        recorded = read_cached(folder / SIZES, dict[str, int])
        if recorded is None:
            return [folder / SIZES]
        found = _sizes_in(folder / "root")
        return [folder / "root" / path for path, size in recorded.items() if found.get(path) != size]

    def fetch(self, name: str) -> str:
        """A SIF file is unpacked, and any other name is pulled. No folder is taken, since `/` would be one."""
        if not self.image_id(name):
            self._context.cache.use(self._prefix + name, name)
        source = f"docker://{with_registry(name)}"
        wanted_id = None
        if name.endswith(".sif"):
            source = os.path.abspath(name)
            wanted_id = _id_of_a_file(Path(source))
        with self._context.exclusive(f"pull-{digest(name)}"):
            held_id = self.image_id(name)
            if held_id and wanted_id in (None, held_id):
                return held_id
            return self._pull(name, source, wanted_id or _new_id())

    def _pull(self, name: str, source: str, image_id: str) -> str:
        with self._context.events.activity(f"Pulling {name}"), self._scratch() as scratch:
            root = scratch / "image/root"
            root.parent.mkdir()
            unpack = ["build", "--sandbox", "--fix-perms", "--disable-cache", str(root), source]
            self.program.call(f"pull {name}", ["--quiet", *unpack], Kind.BUILD, scratch)
            printed = self.program.call(f"read {name}", ["--silent", "exec", *CONTAINED, root, "env", "-0"], Kind.BUILD)
            everything = parse_variables(printed.rstrip("\0").split("\0"))
            variables = {key: value for key, value in everything.items() if not _is_set_by_apptainer(key)}
            self._keep(root, name, variables, image_id)
        return image_id

    @contextlib.contextmanager
    def exported(self, name: str) -> Iterator[Iterator[bytes]]:
        yield packing.tar_of(self.root_of(name), self._context.stop, keeps_modes=True)

    def import_root(self, root: Root, name: str) -> None:
        self._context.cache.use(self._prefix + name, "the base image")
        with self._scratch() as scratch:
            files = scratch / "image/root"
            files.mkdir(parents=True)
            without_devices = ["--anchored", "--exclude=dev/*", "--exclude=./dev/*"]
            self._run(["tar", "-C", files, "--no-same-owner", *without_devices, "--force-local", "-xf", root.tar])
            self._keep(files, name, {"PATH": DEFAULT_PATH} | root.variables, _new_id())

    def build(self, folder: Path, name: str, label: str) -> None:
        recipe = read_recipe(folder, self.variables)
        root = folder / "image/root"
        root.parent.mkdir()
        if recipe.runs:  # A command may write in any file, so it gets copies.
            self._run(["cp", "--archive", self.root_of(recipe.parent), root])
            self._run_commands(recipe, root, label)
        else:
            self._run(["cp", "--archive", "--link", self.root_of(recipe.parent), root])
            self._run(["cp", "--archive", "--link", "--remove-destination", "-T", recipe.lay_out(), root])
        self._keep(root, name, recipe.variables, _new_id())

    def _run_commands(self, recipe: Recipe, root: Path, label: str) -> None:
        """Here root is the only user, so apt is told not to become another."""
        apt_settings = root / "etc/apt/apt.conf.d/tfmatrix"
        write_atomic(apt_settings, 'APT::Sandbox::User "root";\n')
        proxies = {name: os.environ[name] for name in PROXIES if name in os.environ}
        for command in recipe.runs:
            script = root / "tfmatrix/run.sh"
            write_atomic(script, _exports(recipe.variables | proxies) + command)
            arguments = ["--silent", "exec", *CONTAINED, "--writable", f"--workdir={recipe.folder}", str(root)]
            arguments += ["/bin/sh", "/tfmatrix/run.sh"]
            self.program.call(f"build the image of {label}", arguments, Kind.BUILD, recipe.folder, as_root.COMMAND)
            script.unlink()

    def _keep(self, root: Path, name: str, variables: dict[str, str], image_id: str) -> None:
        """Give a finished image its name. `root` is alone in its folder."""
        for place in (mounts.SCRATCH, mounts.PROBE_INSIDE):
            (root / place.lstrip("/")).mkdir(parents=True, exist_ok=True)
        write_atomic(root / mounts.SPY.lstrip("/"), "")
        write_atomic(root / VARIABLES_SCRIPT, _exports(variables))
        sizes = _sizes_in(root)
        write_json(root.parent / SIZES, sizes)
        write_json(root.parent / FACTS, Facts(name, image_id, variables, sum(sizes.values())))
        self.remove(name)
        self._context.cache.folder(self._prefix)
        root.parent.rename(self._folder(name))

    def _run(self, command: Sequence[str | Path]) -> None:
        result = run_tool(self._context.stop, command)
        if result.returncode:
            raise CellError(Kind.HOST, f"Cannot make an image in the cache: {last_line(result.stdout)}", result.stdout)

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[Path]:
        folder = Path(tempfile.mkdtemp(dir=self._context.cache.scratch()))
        try:
            yield folder
        finally:
            remove_tree(folder)


def _may_reach_apptainer(variable: str) -> bool:
    return not variable.startswith(SITE_PREFIXES) or variable.endswith(FOR_PULLING)


def _is_set_by_apptainer(variable: str) -> bool:
    return variable in SET_BY_APPTAINER or variable.startswith(SITE_PREFIXES)


def _new_id() -> str:
    return secrets.token_hex(16)


def _id_of_a_file(path: Path) -> str:
    if not path.is_file():
        raise CellError(Kind.BUILD, f"There is no image at {path}.")
    status = path.stat()
    return digest(str(path), status.st_size, status.st_mtime_ns)


def _exports(variables: dict[str, str]) -> str:
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items() if name.isidentifier())


def _sizes_in(root: Path) -> dict[str, int]:
    sizes = {}
    for parent, _, names in os.walk(root):
        for name in names:
            path = f"{parent}/{name}"
            sizes[path.removeprefix(f"{root}/")] = os.lstat(path).st_size
    return sizes
