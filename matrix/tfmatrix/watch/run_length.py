"""`--steps` and `--for`: when a script that would train for ever has run enough.

The probe stops a loop that it watches at the very step. The rules here also cover loops that show only in the output.
"""

from tfmatrix.model.matrix import Options
from tfmatrix.watch.signs import Signs


class RunLength:
    def __init__(self, options: Options, signs: Signs) -> None:
        self._options = options
        self._signs = signs
        self._printing_since: float | None = None
        self._lines_in_time = 0
        """How many lines of its own the script had printed before `--for` ran out."""

    def restart(self) -> None:
        self._printing_since = None

    def is_enough(self, now: float) -> bool:
        if self._signs.timeline.last("stopped"):
            return True
        return self._has_printed_enough_losses() or self._has_printed_for_long_enough(now)

    def _has_printed_enough_losses(self) -> bool:
        printed = self._signs.printed_losses
        if printed is None or not self._options.steps:
            return False
        return printed.count >= self._options.steps

    def _has_printed_for_long_enough(self, now: float) -> bool:
        for_seconds = self._options.for_seconds
        if not for_seconds or self._signs.timeline.is_importing or self._probe_watches_a_loop():
            return False

        own_lines = self._signs.own_lines
        if self._printing_since is None:
            if own_lines:
                self._printing_since = now
                self._lines_in_time = own_lines
            return False
        if now - self._printing_since < for_seconds:
            self._lines_in_time = own_lines
            return False
        # One more line shows that it is still moving, so a hang is never taken for a pass.
        return own_lines > self._lines_in_time

    def _probe_watches_a_loop(self) -> bool:
        printed = self._signs.printed_losses
        return any(stream is not printed for stream in self._signs.timeline.training)
