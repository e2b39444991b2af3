"""From an environment's specification to one that is built, with its lock and Dockerfile saved in the run."""

import contextlib
import threading

from tfmatrix.backends import install
from tfmatrix.backends.base import Backend, Environment
from tfmatrix.backends.choice import Backends
from tfmatrix.backends.containers.dockerfiles import portable
from tfmatrix.cache.eviction import Cache
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Lock
from tfmatrix.model.plan import EnvironmentSpec, Plan
from tfmatrix.resolve.locker import Locker
from tfmatrix.resolve.wheels import wheel_of
from tfmatrix.runtime import headroom, room, usage
from tfmatrix.runtime.context import Context
from tfmatrix.runtime.stop import POLL_SECONDS
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index
from tfmatrix.store.run import Run
from tfmatrix.util.errors import Cancelled
from tfmatrix.util.files import write_atomic

BUILDERS = 2
"""At most this many environments are built at once."""
FOR_A_BUILD = headroom.Amounts(memory=2**30, files=300, processes=64)
"""About twice what a build was measured to take, with its import of TensorFlow."""


def count_builders() -> int:
    return max(1, min(BUILDERS, headroom.free().how_many_fit(FOR_A_BUILD)))


class Environments:
    def __init__(self, index: Index, plan: Plan) -> None:
        self.context: Context = index.context
        self.conda = Conda(Downloads(index))
        self.options = plan.matrix.options
        self.cache = Cache(self.context)
        self.locker = Locker(self.conda)
        specs = plan.environments.values()
        self.backends = Backends(self.conda, self.options, specs, plan.matrix.untrusted, plan.matrix.submit)
        self._adopted: dict[EnvironmentSpec, Environment] = {}
        self._has_built = False
        self._builders = threading.Semaphore(count_builders())

    def is_built(self, spec: EnvironmentSpec) -> bool:
        if not spec.tensorflow:
            return False
        lock = self.locker.cached(spec)
        return lock is not None and self.backends.of(spec).is_built(lock)

    def prepare(
        self, key: str, spec: EnvironmentSpec, hold: contextlib.ExitStack, run: Run | None = None
    ) -> HeldEnvironment:
        """The environment stays in the cache until `hold` closes. Raises CellError if it cannot be made."""
        backend = self.backends.of(spec)
        if not spec.tensorflow:
            return HeldEnvironment(backend, self._adopt(backend, spec), hold)

        with contextlib.ExitStack() as building, usage.holding(building):
            lock = self._lock(key, spec, run)
            if not backend.is_built(lock):
                self._wait_to_build(lock, building)
                room.require(backend.room_to_build(lock), install.label(lock))
            environment = backend.build(lock)
            with usage.holding(hold):
                self.context.cache.use(environment.item)
        if run:
            dockerfile = environment.dockerfile or portable(lock, self.options)
            write_atomic(run.environment_folder(key) / "Dockerfile", dockerfile)
        return HeldEnvironment(backend, environment, hold)

    def fetch_all_of(self, lock: Lock) -> None:
        """Have every file in the cache that a build of this lock needs from the network."""
        self.conda.downloads.fetch(lock.archives, install.label(lock))
        python = self.conda.prefix(lock.interpreter, install.python_label(lock)) / "bin/python"
        for package in lock.packages:
            wheel_of(self.conda.downloads, package, python, lock.python, lock.as_of)

    def close(self) -> None:
        self.backends.close()
        if self._has_built:
            with contextlib.suppress(Cancelled, OSError):
                self.cache.trim()

    def _adopt(self, backend: Backend, spec: EnvironmentSpec) -> Environment:
        """An image or an interpreter is used as it is, and is checked only once."""
        if spec not in self._adopted:
            self._adopted[spec] = backend.adopt(spec)
        return self._adopted[spec]

    def _lock(self, key: str, spec: EnvironmentSpec, run: Run | None) -> Lock:
        """A lock that the run already holds is used as it is, which is how a run is resumed or repeated."""
        if run is None:
            return self.locker.lock(spec)
        lock = run.lock(key)
        if lock is None:
            lock = self.locker.lock(spec)
        run.save_lock(key, lock)
        return lock

    def _wait_to_build(self, lock: Lock, building: contextlib.ExitStack) -> None:
        """Take a builder's place and room in the cache, until `building` closes."""
        self._has_built = True
        self.conda.downloads.reserve(lock.archives)
        while not self._builders.acquire(timeout=POLL_SECONDS):
            self.context.stop.check()
        building.callback(self._builders.release)
        shortage = headroom.free().shortage(FOR_A_BUILD)
        if shortage:
            problem = f"Installing {install.label(lock)} needs {shortage}."
            raise CellError(Kind.HOST, f"{problem} End other work or raise the limit, then use --resume.")
        building.enter_context(self.cache.room_for(room.room_for(lock.archives)))
