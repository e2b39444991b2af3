"""From a wanted environment to one that is ready, with its lock and Dockerfile saved in the run."""

from dataclasses import dataclass

from tfmatrix.backends.base import Backend, Environment
from tfmatrix.backends.choice import Backends
from tfmatrix.backends.docker.dockerfiles import portable
from tfmatrix.context import Context
from tfmatrix.files import write_atomic
from tfmatrix.lock.locker import Locker
from tfmatrix.model.plan import Plan, Wanted
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index
from tfmatrix.store import Run


@dataclass(frozen=True)
class Ready:
    backend: Backend
    environment: Environment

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
        self.locker = Locker(self.conda)
        self.backends = Backends(self.conda, plan.matrix.options, plan.environments.values(), plan.matrix.untrusted)

    def prepare(self, key: str, wanted: Wanted, run: Run | None = None) -> Ready:
        """A lock that the run already holds is used as it is, which is how a run is resumed or repeated."""
        backend = self.backends.of(wanted)
        if not wanted.tensorflow:
            return Ready(backend, backend.adopt(wanted))
        lock = (run and run.lock(key)) or self.locker.lock(wanted)
        if run:
            run.save_lock(key, lock)
        environment = backend.build(lock)
        if run:
            write_atomic(
                run.environment_folder(key) / "Dockerfile", environment.dockerfile or portable(lock, self.options)
            )
        return Ready(backend, environment)

    def close(self) -> None:
        self.backends.close()
