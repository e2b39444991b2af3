"""The GPU driver compiles kernels from PTX where a wheel has none for the card. That is silent, and is no hang."""

import contextlib
import re
from pathlib import Path

from tfmatrix.model.observation import Stuck
from tfmatrix.model.timeline import Timeline

COMPILER_IN_STACKS = re.compile(r"ptxjitcompiler|\bptxas ")
BUSY_CORES = 0.3


class PtxCompiler:
    def __init__(self, cache: Path, is_expected: bool) -> None:
        """`cache` is where the driver keeps what it compiles. `is_expected` says that the plan foresaw compiling."""
        self._cache = cache
        self._is_expected = is_expected
        self._cache_bytes = self._measure_cache()

    def is_at_work(self, stuck: Stuck, timeline: Timeline) -> bool:
        if self._has_cache_changed():
            return True
        if COMPILER_IN_STACKS.search(stuck.stacks):
            return True
        return self._may_be_at_work_unseen(stuck, timeline)

    def _may_be_at_work_unseen(self, stuck: Stuck, timeline: Timeline) -> bool:
        """Without native stacks, the only sign is a busy CPU before the first step."""
        if not self._is_expected or stuck.has_native or timeline.training:
            return False
        return stuck.cores is not None and stuck.cores > BUSY_CORES

    def _has_cache_changed(self) -> bool:
        bytes_before = self._cache_bytes
        self._cache_bytes = self._measure_cache()
        return self._cache_bytes != bytes_before

    def _measure_cache(self) -> int:
        total = 0
        for path in self._cache.rglob("*"):
            with contextlib.suppress(OSError):
                total += path.stat().st_size
        return total
