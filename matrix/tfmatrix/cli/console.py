"""Progress on standard error: live on a terminal, and plain lines elsewhere."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator

from rich.console import Console
from rich.progress import Progress, ProgressColumn, SpinnerColumn, Task, TaskID, TextColumn, TimeElapsedColumn
from rich.text import Text

from tfmatrix.model.events import Activity, Event, Finished, Notice
from tfmatrix.model.grid import Result
from tfmatrix.report import text
from tfmatrix.runtime.context import Context
from tfmatrix.util.files import to_json

STYLES = {"pass": "green", "fail": "bold red", "flaky": "bold magenta", "error": "bold yellow", "skip": "dim"}


def styled(result: Result, width: int = 0) -> Text:
    return Text(
        text.one_line(text.word(result)).ljust(width), "cyan" if result.known else STYLES.get(result.status, "")
    )


def make_console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    return Console(file=stream, markup=False, highlight=False, emoji=False, width=None if stream.isatty() else 240)


def print_json(document: object) -> None:
    sys.stdout.buffer.write(to_json(document))
    sys.stdout.buffer.flush()


class _Share(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(f"{task.percentage:.0f}%" if task.total else "")


class Display:
    def __init__(self, console: Console, progress: Progress | None, show_results: bool) -> None:
        self.console = console
        self.progress = progress
        self.show_results = show_results
        self._tasks: dict[int, TaskID | None] = {}
        self._guard = threading.Lock()

    def __call__(self, event: Event) -> None:
        with self._guard, contextlib.suppress(OSError):  # a closed terminal must not cost the results
            if isinstance(event, Notice):
                self.console.print(text.one_line(event.text), soft_wrap=True)
            elif isinstance(event, Finished):
                self._finished(event.result)
            else:
                self._activity(event)

    def _finished(self, result: Result) -> None:
        if self.show_results:
            rest = text.one_line(f"{result.scenario} {text.settings(result.axes)}")
            self.console.print(styled(result, 20), f"{result.seconds:6.1f} s  {rest}", soft_wrap=True)

    def _activity(self, event: Activity) -> None:
        if event.ended:
            if (task := self._tasks.pop(event.key, None)) is not None and self.progress:
                self.progress.remove_task(task)
        elif self.progress is None:
            if event.key not in self._tasks and event.announce:
                self.console.print(text.one_line(event.text), soft_wrap=True)
            self._tasks[event.key] = None
        else:
            if (task := self._tasks.get(event.key)) is None:
                task = self._tasks[event.key] = self.progress.add_task("", total=event.total or None)
            self.progress.update(task, description=text.one_line(f"{event.text} {event.detail}"), completed=event.done)


@contextlib.contextmanager
def attended(show_results: bool = True) -> Iterator[Context]:
    """A context whose events are shown, and which Ctrl-C, SIGTERM and a closed terminal ask to stop."""
    console = make_console(stderr=True)
    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False), _Share()
    progress = (
        Progress(*columns, console=console, transient=True, redirect_stdout=False) if sys.stderr.isatty() else None
    )
    context = Context(emit=Display(console, progress, show_results))
    numbers = [
        n
        for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN
    ]
    before = {number: signal.signal(number, lambda *_: context.stop.set()) for number in numbers}
    try:
        with progress or contextlib.nullcontext():
            yield context
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
