"""From a wanted environment to one that is ready, with its lock and Dockerfile saved in the run."""

import contextlib
import threading

from tfmatrix.backends.base import Environment
from tfmatrix.backends.choice import Backends
from tfmatrix.backends.docker.dockerfiles import portable
from tfmatrix.cache.eviction import Cache
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.model.lock import Lock
from tfmatrix.model.plan import EnvironmentSpec, Plan
from tfmatrix.resolve.locker import Locker
from tfmatrix.runtime import usage
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index
from tfmatrix.store.run import Run
from tfmatrix.util.errors import Cancelled
from tfmatrix.util.files import write_atomic

BUILDERS = 2


def _room_to_build(lock: Lock) -> int:
    """TensorFlow's own wheel unpacks to five times its size, and NVIDIA's to about twice theirs."""
    size = sum(archive.size for archive in lock.archives)
    return min(6 * size, 3 * size + 2**30)


class Environments:
    def __init__(self, index: Index, plan: Plan) -> None:
        self.context: Context = index.context
        self.conda = Conda(Downloads(index))
        self.options = plan.matrix.options
        self.cache = Cache(self.context)
        self._adopted: dict[EnvironmentSpec, Environment] = {}
        self._has_built = False
        self._builders = threading.Semaphore(BUILDERS)
        self.locker = Locker(self.conda)
        self.backends = Backends(self.conda, plan.matrix.options, plan.environments.values(), plan.matrix.untrusted)

    def is_built(self, wanted: EnvironmentSpec) -> bool:
        lock = self.locker.cached(wanted) if wanted.tensorflow else None
        return lock is not None and self.backends.of(wanted).is_built(lock)

    def prepare(
        self, key: str, wanted: EnvironmentSpec, hold: contextlib.ExitStack, run: Run | None = None
    ) -> HeldEnvironment:
        """A lock that the run already holds is used as it is, which is how a run is resumed or repeated."""
        backend = self.backends.of(wanted)
        if not wanted.tensorflow:
            if wanted not in self._adopted:
                self._adopted[wanted] = backend.adopt(wanted)
            return HeldEnvironment(backend, self._adopted[wanted], hold)
        with contextlib.ExitStack() as building, usage.holding(building):
            lock = (run and run.lock(key)) or self.locker.lock(wanted)
            if run:
                run.save_lock(key, lock)
            if not backend.is_built(lock):
                self._has_built = True
                self.conda.downloads.reserve(lock.archives)
                while not self._builders.acquire(timeout=0.2):
                    self.context.stop.check()
                building.callback(self._builders.release)
                building.enter_context(self.cache.room_for(_room_to_build(lock)))
            environment = backend.build(lock)
            with usage.holding(hold):
                self.context.cache.use(environment.item)
        if run:
            write_atomic(
                run.environment_folder(key) / "Dockerfile", environment.dockerfile or portable(lock, self.options)
            )
        return HeldEnvironment(backend, environment, hold)

    def close(self) -> None:
        self.backends.close()
        if self._has_built:
            with contextlib.suppress(Cancelled, OSError):
                self.cache.trim()
