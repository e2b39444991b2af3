"""From a wanted environment to one that is ready, with its lock and Dockerfile saved in the run."""

import contextlib
import threading
from dataclasses import dataclass, field

from tfmatrix import usage
from tfmatrix.backends.base import Backend, Environment
from tfmatrix.backends.choice import Backends
from tfmatrix.backends.docker.dockerfiles import portable
from tfmatrix.cache.eviction import Cache
from tfmatrix.context import Context
from tfmatrix.errors import Cancelled
from tfmatrix.files import write_atomic
from tfmatrix.lock.locker import Locker
from tfmatrix.model.lock import Lock
from tfmatrix.model.plan import Plan, Wanted
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index
from tfmatrix.store import Run

BUILDERS = 2


def _room_to_build(lock: Lock) -> int:
    """TensorFlow's own wheel unpacks to five times its size, and NVIDIA's to about twice theirs."""
    size = sum(archive.size for archive in lock.archives)
    return min(6 * size, 3 * size + 2**30)


@dataclass(frozen=True)
class Ready:
    backend: Backend
    environment: Environment
    hold: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    """Until this closes, the environment cannot be removed from the cache."""

    @property
    def labels(self) -> dict[str, str]:
        """Axis values as they really are."""
        lock, check = self.environment.lock, self.environment.check
        if lock:
            found = {"python": lock.python, "cuda": lock.cuda, "cudnn": lock.cudnn}
        else:
            found = {"tensorflow": check.tensorflow, "python": check.python}
        return {key: value for key, value in found.items() if value}


class Environments:
    def __init__(self, index: Index, plan: Plan) -> None:
        self.context: Context = index.context
        self.conda = Conda(Downloads(index))
        self.options = plan.matrix.options
        self.cache = Cache(self.context)
        self._adopted: dict[Wanted, Environment] = {}
        self._has_built = False
        self._builders = threading.Semaphore(BUILDERS)
        self.locker = Locker(self.conda)
        self.backends = Backends(self.conda, plan.matrix.options, plan.environments.values(), plan.matrix.untrusted)

    def is_built(self, wanted: Wanted) -> bool:
        lock = self.locker.cached(wanted) if wanted.tensorflow else None
        return lock is not None and self.backends.of(wanted).is_built(lock)

    def prepare(self, key: str, wanted: Wanted, hold: contextlib.ExitStack, run: Run | None = None) -> Ready:
        """A lock that the run already holds is used as it is, which is how a run is resumed or repeated."""
        backend = self.backends.of(wanted)
        if not wanted.tensorflow:
            if wanted not in self._adopted:
                self._adopted[wanted] = backend.adopt(wanted)
            return Ready(backend, self._adopted[wanted], hold)
        with contextlib.ExitStack() as building, usage.holding(building):
            lock = (run and run.lock(key)) or self.locker.lock(wanted)
            if run:
                run.save_lock(key, lock)
            if not backend.is_built(lock):
                self._has_built = True
                self.conda.downloads.reserve(lock.archives)
                while not self._builders.acquire(timeout=0.2):
                    self.context.check()
                building.callback(self._builders.release)
                building.enter_context(self.cache.room_for(_room_to_build(lock)))
            environment = backend.build(lock)
            with usage.holding(hold):
                self.context.use(environment.item)
        if run:
            write_atomic(
                run.environment_folder(key) / "Dockerfile", environment.dockerfile or portable(lock, self.options)
            )
        return Ready(backend, environment, hold)

    def close(self) -> None:
        self.backends.close()
        if self._has_built:
            with contextlib.suppress(Cancelled, OSError):
                self.cache.trim()
