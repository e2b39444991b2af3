"""An environment that is built, and that stays in the cache while cells run in it."""

import contextlib
from dataclasses import dataclass, field

from tfmatrix.backends.base import Backend, Environment


@dataclass(frozen=True)
class HeldEnvironment:
    backend: Backend
    environment: Environment
    hold: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    """Until this closes, the environment cannot be removed from the cache."""

    @property
    def labels(self) -> dict[str, str]:
        """Axis values as they really are."""
        lock = self.environment.lock
        check = self.environment.check
        if lock:
            found = {"python": lock.python, "cuda": lock.cuda, "cudnn": lock.cudnn}
        else:
            found = {"tensorflow": check.tensorflow, "python": check.python}
        return {key: value for key, value in found.items() if value}
