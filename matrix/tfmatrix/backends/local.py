"""The backend that needs neither root nor Docker. It is no sandbox: a cell can do whatever its user can."""

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from tfmatrix.backends import bytecode, install
from tfmatrix.backends.base import Check, Environment, Launch, layered
from tfmatrix.backends.borrowed_cuda import borrow
from tfmatrix.gpu import driver
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Lock
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.runtime.tools import run_tool
from tfmatrix.sources.conda import Conda
from tfmatrix.store.cache_keys import cache_key
from tfmatrix.util.files import read_cached, remove_tree, write_json
from tfmatrix.util.resources import PROBE

SUPERVISOR = Path(__file__).with_name("supervisor.py")
FROM_HOST = (
    *("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "TZ"),
)


@functools.cache
def py_spy() -> str:
    """The py-spy that was installed with tfmatrix, wherever its scripts went."""
    folders = [sysconfig.get_path("scripts"), sysconfig.get_path("scripts", "posix_user"), *os.get_exec_path()]
    return shutil.which("py-spy", path=os.pathsep.join(folders)) or "py-spy"


class LocalBackend:
    name = "local"
    probe = str(PROBE)

    def __init__(self, conda: Conda, options: Options) -> None:
        self.conda = conda
        self.context = conda.context
        self.options = options
        py_spy()  # sysconfig's first call is not safe on several threads at once, so it is made here

    @functools.cached_property
    def can_bind(self) -> bool:
        """Whether the kernel lets this user make a mount namespace."""
        folder = str(self.context.cache.scratch())
        job = {"command": ["true"], "cwd": "/", "variables": {}, "binds": [(folder, folder, False)], "network": False}
        with contextlib.closing(LocalProcess(job, None)) as trial:
            return trial.wait(20) == 0

    def _folder(self, lock: Lock) -> Path:
        return self.context.cache.folder("environments") / cache_key(lock.archives, lock.cuda_from)

    def is_built(self, lock: Lock) -> bool:
        return (self._folder(lock) / "ready.json").exists()

    def build(self, lock: Lock) -> Environment:
        self._require_system_packages()
        folder = self._folder(lock)
        python = str(folder / "bin/python")
        interpreter = self.conda.prefix(lock.interpreter, f"Python {lock.python}")
        cuda = borrow(self.context, lock) if lock.cuda_from else Path()
        if lock.cuda_packages:
            cuda = self.conda.prefix(lock.cuda_packages, f"CUDA {lock.cuda} and cuDNN {lock.cudnn}")
            install.link_libdevice(cuda)
        variables = layered(self._host_variables(), install.variables(lock, str(folder), str(cuda)))
        item, needs = (
            f"environments/{folder.name}",
            [f"prefixes/{path.name}" for path in (interpreter, cuda) if path.name],
        )
        self.context.cache.use(
            item, install.label(lock), needs + [install.unpacked_item(*pair) for pair in lock.versions.items()]
        )
        with self.context.exclusive(f"environment-{folder.name}"):
            check = read_cached(folder / "ready.json", Check)
            if check is None:
                remove_tree(folder)
                install.install_packages(self.conda, lock, folder, python)
                (folder / "pyvenv.cfg").write_text(f"home = {interpreter}/bin\ninclude-system-site-packages = false\n")
                for name in ("python", "python3", f"python{lock.python}"):
                    (folder / "bin" / name).symlink_to(interpreter / "bin/python")
                with self.context.events.activity(f"Checking {install.label(lock)}"):
                    bytecode.take(self.context, lock, folder)
                    check = self._check(python, variables, "--compile")
                install.require_named_tensorflow(lock, check)
                write_json(folder / "ready.json", check)  # last, so that an interrupted build is made again
                bytecode.offer(self.context, lock, folder)
        return Environment(str(folder), python, variables, check, lock, item=item)

    def adopt(self, wanted: EnvironmentSpec) -> Environment:
        inherited = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "XLA_FLAGS") if name in os.environ}
        variables = layered(self._host_variables() | inherited, {"PATH": os.path.dirname(wanted.interpreter)})
        with self.context.events.activity(f"Checking {wanted.interpreter}"):
            return Environment(
                wanted.interpreter, wanted.interpreter, variables, self._check(wanted.interpreter, variables)
            )

    @staticmethod
    def _host_variables() -> dict[str, str]:
        kept = {name: os.environ[name] for name in FROM_HOST if name in os.environ}
        return kept | {"PATH": os.environ.get("PATH", os.defpath)}

    def _check(self, python: str, variables: dict[str, str], *flags: str) -> Check:
        with tempfile.TemporaryDirectory(dir=self.context.cache.scratch()) as home:
            clean = variables | {"HOME": home, "LANG": "C.UTF-8", "CUDA_VISIBLE_DEVICES": "-1"}
            result = run_tool(self.context.stop, [python, PROBE / "check.py", *flags], clean, Path(home))
        return install.read_check(result.stdout, python)

    def _require_system_packages(self) -> None:
        names = [name.partition("=")[0] for name in self.options.system_packages]
        if names and not shutil.which("dpkg-query"):
            self.context.events.notice(
                f"The local backend cannot install {', '.join(names)}; the host's own tools are used."
            )
        elif names:
            listing = run_tool(
                self.context.stop, ["dpkg-query", "-W", "-f=${Package} ${db:Status-Status}\n", *names]
            ).stdout
            if missing := [name for name in names if f"{name} installed" not in listing.splitlines()]:
                fix = f"Run `apt-get install {' '.join(missing)}`, or use --backend docker."
                raise CellError("host", f"The local backend cannot install system packages. {fix}")

    def inside(self, scratch: Path) -> str:
        return str(scratch)

    def start(self, environment: Environment, launch: Launch) -> "LocalProcess":
        if launch.gpu:
            driver.make_devices(self.context)
        binds = [(str(bind.source), bind.target, bind.writable) for bind in launch.binds]
        if environment.lock and self.can_bind:  # a script's `pip install` must not change the cached environment
            binds.append((environment.location, environment.location, False))
        job = {
            "command": list(launch.command),
            "cwd": launch.cwd,
            "variables": self._variables(environment, launch),
            "binds": binds,
            "network": launch.network,
        }
        return LocalProcess(job, launch.memory)

    @staticmethod
    def _variables(environment: Environment, launch: Launch) -> dict[str, str]:
        variables = layered(environment.variables, launch.variables)
        if launch.gpu and (folders := driver.library_path()):
            variables = layered({"LD_LIBRARY_PATH": folders}, variables)
        return variables | {"CUDA_VISIBLE_DEVICES": launch.gpu or "-1"}

    def interact(self, environment: Environment, launch: Launch) -> int:
        variables = self._variables(environment, launch)
        try:
            code = subprocess.call(launch.command, cwd=launch.cwd, env=variables)
        except OSError as error:
            raise CellError("host", f"Cannot run {launch.command[0]}: {error.strerror}.") from None
        return code if code >= 0 else 128 - code

    def close(self) -> None:
        """Each cell's supervisor has already ended what it started."""


def _kills_for_memory() -> int:
    """How many processes the kernel has killed for lack of memory."""
    with contextlib.suppress(OSError, IndexError):
        return int(Path("/proc/vmstat").read_text().partition("\noom_kill ")[2].split()[0])
    return 0


class LocalProcess:
    def __init__(self, job: dict[str, object], memory: int | None) -> None:
        self._memory = memory
        self._over_memory = False
        self._kills_before = _kills_for_memory()
        self._is_read, self._output_ended = False, threading.Event()
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", SUPERVISOR],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._stdin, self._stdout = self._process.stdin, self._process.stdout
        self._stdin.write(json.dumps(job | {"runner": os.getpid()}).encode() + b"\n")
        self.pid = self._process.pid
        self.spy = py_spy()

    def output(self) -> Iterator[bytes]:
        self._is_read = True
        with self._stdout:
            yield from iter(lambda: self._stdout.read(65536), b"")
        self._output_ended.set()

    def wait(self, seconds: float) -> int | None:
        try:
            code = self._wait(seconds)
        except subprocess.TimeoutExpired:
            if self._memory and self._in_use() > self._memory:
                self._over_memory = True
                self._stdin.close()
            return None
        return code if code >= 0 else 128 - code

    def _wait(self, seconds: float) -> int:
        """Popen's own wait sleeps for up to 50 ms at a time. The output ends when the cell does, which is sooner."""
        return self._process.wait(0 if self._is_read and not self._output_ended.wait(seconds) else seconds)

    def _family(self) -> list[psutil.Process]:
        try:
            return psutil.Process(self.pid).children(recursive=True)
        except psutil.Error:
            return []

    def _in_use(self) -> int:
        """Forked workers share pages, so a sum of resident sizes over the limit is checked against the exact figure."""
        family = self._family()
        for measure in (lambda p: p.memory_info().rss - p.memory_info().shared, lambda p: p.memory_full_info().pss):
            total = 0
            for process in family:
                with contextlib.suppress(psutil.Error):
                    total += measure(process)  # type: ignore[no-untyped-call]
            if total <= (self._memory or 0):
                break
        return total

    def inspect(self, command: Sequence[str]) -> str:
        beside = [sys.executable, "-I", "-S", str(SUPERVISOR), str(self.pid), *command]
        try:
            done = subprocess.run(beside, input="", capture_output=True, errors="replace", timeout=30)
            return done.stderr + done.stdout
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"Error: {error}"

    def host_pids(self) -> set[int]:
        return {process.pid for process in self._family()}

    def out_of_memory(self) -> bool:
        was_killed = self._process.returncode == 128 + signal.SIGKILL
        return self._over_memory or (was_killed and _kills_for_memory() > self._kills_before)

    def close(self) -> None:
        self._stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):  # a process stuck in the GPU driver cannot be killed
            self._process.wait(20)
