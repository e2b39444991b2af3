"""Getting the environments that a search may need next, while its present probe runs."""

import contextlib
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from tfmatrix.engine.environments import Environments
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.resolve.locker import Locker
from tfmatrix.runtime import room, usage
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index
from tfmatrix.util.errors import Cancelled, UserError

ANSWERS = 2
"""A probe passes or fails."""
Specs = Sequence[EnvironmentSpec]


class Prefetcher:
    """What goes wrong here is dropped. The probe that needs the environment meets it again, and reports it."""

    def __init__(self, environments: Environments) -> None:
        self._environments = environments
        self._pool = ThreadPoolExecutor(ANSWERS)
        self._begun: dict[EnvironmentSpec, threading.Event] = {}
        """Each with the event that ends its work."""

    def expect(self, present: Specs, sure: Specs, possible: Specs) -> None:
        """Build the sure environments, fetch the possible ones, and give up those that the search has turned from."""
        for spec in self._begun.keys() - {*present, *sure, *possible}:
            self._begun.pop(spec).set()
        for spec in (*sure, *possible):
            if spec.tensorflow and spec not in self._begun and spec not in present:
                context = Context(self._environments.context.cache.root, self._environments.context.events.emit)
                self._begun[spec] = context.stop
                self._pool.submit(self._get, spec, context, builds=spec in sure)

    def close(self) -> None:
        self.expect((), (), ())
        self._pool.shutdown(cancel_futures=True)

    def _get(self, spec: EnvironmentSpec, context: Context, builds: bool) -> None:
        with contextlib.suppress(CellError, UserError, OSError, Cancelled), contextlib.ExitStack() as held:
            if self._environments.is_built(spec):
                return
            with usage.holding(held):
                _fetch(spec, context)
            if builds:
                context.stop.check()
                self._environments.prepare("", spec, held)


def _fetch(spec: EnvironmentSpec, context: Context) -> None:
    downloads = Downloads(Index(context))
    lock = Locker(Conda(downloads)).lock(spec)
    missing = downloads.missing(lock.archives)
    room.require([room.in_the_cache(context.cache.root, missing)], "")
    downloads.fetch(missing, f"ahead for TensorFlow {lock.tensorflow}")
