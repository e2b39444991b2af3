"""The backend that needs neither root nor Docker. It is no sandbox: a cell can do whatever its user can."""

import dataclasses
import functools
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from tfmatrix.backends import bytecode, install, local_checks, mending, table, verify, virtual_environment
from tfmatrix.backends.base import Backend, Bind, Check, Environment, Launch, Process, layered
from tfmatrix.backends.borrowed_cuda import borrow, open_any_images
from tfmatrix.backends.host_checks import HostCheck
from tfmatrix.backends.local_process import Job, LocalProcess, can_make_namespaces, exit_status
from tfmatrix.backends.virtual_environment import python_in
from tfmatrix.gpu import driver
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Lock
from tfmatrix.model.mounts import Mount, parse_mount
from tfmatrix.model.plan import EnvironmentSpec, Host
from tfmatrix.runtime.context import Context
from tfmatrix.runtime.tools import run_tool
from tfmatrix.store.cache_keys import cache_key
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import read_cached, remove_tree, write_json
from tfmatrix.util.resources import PROBE

PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
FROM_HOST = (*PROXIES, *CERTIFICATES, "TZ")
READY = "ready.json"
NO_CARD = "-1"


class LocalBackend(Backend):
    name = table.LOCAL
    probe = str(PROBE)
    can_be_damaged = True

    @classmethod
    def examine(cls, context: Context, host: Host) -> list[HostCheck]:
        return local_checks.examine(context)

    @functools.cached_property
    def can_bind(self) -> bool:
        return can_make_namespaces(self.context)

    def check_options(self) -> None:
        if not self.options.network and not self.can_bind:
            problem = "--no-network needs a container here, because this host does not let users make namespaces."
            raise UserError(problem, "Use --backend docker, or leave the flag out.")
        for text in self.options.data:
            self._check_mount(parse_mount(text))

    def _check_mount(self, mount: Mount) -> None:
        target = Path(mount.target)
        is_moved = target.is_absolute() and mount.source != target.resolve()
        if is_moved and not (self.can_bind and target.exists()):
            fix = f"Give a place inside the working folder, like {mount.source}:data, or use --backend docker."
            raise UserError(f"The local backend cannot make the folder {mount.target} on the host.", fix)
        if not mount.writable and not self.can_bind:
            self.context.events.notice("This host does not let users make namespaces, so --data stays writable.")

    def is_built(self, lock: Lock) -> bool:
        return (self._folder(lock) / READY).exists()

    def _folder(self, lock: Lock) -> Path:
        return self.context.cache.folder("environments") / cache_key(lock.archives, lock.cuda_from)

    def build(self, lock: Lock) -> Environment:
        self._require_system_packages()
        folder = self._folder(lock)
        python_prefix = self.conda.prefix(lock.interpreter, install.python_label(lock))
        cuda_prefix = self._cuda_prefix(lock)
        variables = layered(_host_variables(), install.variables(lock, str(folder), str(cuda_prefix)))

        item = f"environments/{folder.name}"
        needs = [f"prefixes/{prefix.name}" for prefix in (python_prefix, cuda_prefix) if prefix.name]
        needs += [install.unpacked_item(name, version) for name, version in lock.versions.items()]
        self.context.cache.use(item, install.label(lock), needs)

        with self.context.exclusive(f"environment-{folder.name}"):
            check = read_cached(folder / READY, Check)
            if check is None:
                check = self._fill(folder, lock, python_prefix, variables)
        return Environment(str(folder), python_in(folder), variables, check, lock, item=item)

    def _cuda_prefix(self, lock: Lock) -> Path:
        """An empty path if the lock has no CUDA, or has it in wheels."""
        prefix = Path()
        if lock.cuda_from:
            prefix = borrow(self.context, lock, open_any_images)
        if lock.cuda_packages:
            prefix = self.conda.prefix(lock.cuda_packages, install.cuda_label(lock))
            install.link_libdevice(prefix)
        return prefix

    def _fill(self, folder: Path, lock: Lock, python_prefix: Path, variables: dict[str, str]) -> Check:
        python = python_in(folder)
        remove_tree(folder)
        mending.install_sound_packages(self.conda, lock, folder, python)
        virtual_environment.make(folder, lock, python_prefix)
        with self.context.events.activity(f"Checking {install.label(lock)}"):
            bytecode.take(self.context, lock, folder)
            check = self._check(python, variables, "--compile")
        verify.rule_out_shutdown(check, self.context.stop)
        verify.require_named_tensorflow(lock, check)
        write_json(folder / READY, check)  # This comes last, so that an interrupted build is made again.
        bytecode.offer(self.context, lock, folder)
        return check

    def mend(self, environment: Environment) -> Environment:
        lock = environment.lock
        assert lock
        folder = Path(environment.location)
        with self.context.exclusive(f"environment-{folder.name}"):
            damaged = self._mend_files(lock, folder)
            check = read_cached(folder / READY, Check) or environment.check
            if damaged:
                self.context.events.notice(mending.describe(lock, damaged))
                check = self._check(environment.python, environment.variables, "--compile")
                verify.rule_out_shutdown(check, self.context.stop)
                write_json(folder / READY, check)
        return dataclasses.replace(environment, check=check)

    def _mend_files(self, lock: Lock, folder: Path) -> list[Path]:
        """Python comes first, since the packages are installed and their bytecode is read with it."""
        python_prefix = self.conda.prefix(lock.interpreter, install.python_label(lock))
        damaged = mending.mend_python(self.conda, lock)
        if lock.cuda_packages:
            damaged += mending.prefix_of(self.conda, lock.cuda_packages, install.cuda_label(lock)).mend()
        packages = mending.packages_in(self.conda, lock, folder, python_in(folder))
        damaged += packages.mend(Path(python_in(python_prefix)))
        lost = virtual_environment.lost_files(folder, lock, python_prefix)
        if lost:
            with mending.changing(self.context, lost):
                virtual_environment.make(folder, lock, python_prefix)
        return damaged + lost

    def adopt(self, spec: EnvironmentSpec) -> Environment:
        python = spec.interpreter
        inherited = _host_variables() | _those_set(["LD_LIBRARY_PATH", "XLA_FLAGS"])
        variables = layered(inherited, {"PATH": os.path.dirname(python)})
        with self.context.events.activity(f"Checking {python}"):
            check = self._check(python, variables)
        return Environment(python, python, variables, check)

    def _check(self, python: str, variables: dict[str, str], *flags: str) -> Check:
        command = [python, str(PROBE / "check.py"), *flags]
        with tempfile.TemporaryDirectory(dir=self.context.cache.scratch()) as home:
            clean = variables | {"HOME": home, "LANG": "C.UTF-8", "CUDA_VISIBLE_DEVICES": NO_CARD}
            result = run_tool(self.context.stop, command, clean, Path(home))
        return verify.read_check(result.stdout, python)

    def _require_system_packages(self) -> None:
        names = [package.partition("=")[0] for package in self.options.system_packages]
        if not names:
            return
        if not shutil.which("dpkg-query"):
            notice = f"The local backend cannot install {', '.join(names)}; the host's own tools are used."
            self.context.events.notice(notice)
            return
        query = ["dpkg-query", "-W", "-f=${Package} ${db:Status-Status}\n", *names]
        statuses = run_tool(self.context.stop, query).stdout.splitlines()
        missing = [name for name in names if f"{name} installed" not in statuses]
        if missing:
            fix = f"Run `apt-get install {' '.join(missing)}`, or use --backend docker."
            raise CellError(Kind.HOST, f"The local backend cannot install system packages. {fix}")

    def inside(self, scratch: Path) -> str:
        return str(scratch)

    def start(self, environment: Environment, launch: Launch) -> Process:
        if launch.gpu:
            driver.make_devices(self.context)
        binds = list(launch.binds)
        if environment.lock and self.can_bind:  # A script's `pip install` must not change the cached environment.
            binds.append(Bind(Path(environment.location), environment.location))
        job = Job(launch.command, launch.cwd, _cell_variables(environment, launch), binds, launch.network)
        return LocalProcess(job, launch.memory)

    def interact(self, environment: Environment, launch: Launch) -> int:
        variables = _cell_variables(environment, launch)
        try:
            code = subprocess.call(launch.command, cwd=launch.cwd, env=variables)
        except OSError as error:
            raise CellError(Kind.HOST, f"Cannot run {launch.command[0]}: {error.strerror}.") from None
        return exit_status(code)


def _those_set(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def _host_variables() -> dict[str, str]:
    return _those_set(FROM_HOST) | {"PATH": os.environ.get("PATH", os.defpath)}


def _cell_variables(environment: Environment, launch: Launch) -> dict[str, str]:
    variables = layered(environment.variables, launch.variables)
    if not launch.gpu:
        return variables | {"CUDA_VISIBLE_DEVICES": NO_CARD}
    driver_folders = driver.library_path()
    if driver_folders:
        variables = layered({"LD_LIBRARY_PATH": driver_folders}, variables)
    return variables | {"CUDA_VISIBLE_DEVICES": launch.gpu}
