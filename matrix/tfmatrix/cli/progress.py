"""Progress on standard error: live on a terminal, and plain lines elsewhere."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.progress import Progress, ProgressColumn, SpinnerColumn, Task, TaskID, TextColumn, TimeElapsedColumn
from rich.progress_bar import ProgressBar
from rich.table import Table

from tfmatrix.cli.console import make_console, print_line, styled
from tfmatrix.model.events import Activity, Event, Finished, Notice
from tfmatrix.model.grid import Result
from tfmatrix.report import text
from tfmatrix.runtime.context import Context
from tfmatrix.util.errors import Cancelled

VERDICT_WIDTH = 20
BAR_WIDTH = 20


@contextlib.contextmanager
def attended(show_results: bool = True) -> Iterator[Context]:
    """A context whose events are shown, and which Ctrl-C, SIGTERM and a closed terminal ask to stop."""
    console = make_console(stderr=True)
    activities = _activities_for(console)
    context = Context(emit=Display(console, activities, show_results))
    with _stopping_on_signals(context), _stopping_on_crashes(context), activities.showing():
        yield context


@contextlib.contextmanager
def _stopping_on_signals(context: Context) -> Iterator[None]:
    numbers = [signal.SIGINT]
    for number in (signal.SIGTERM, signal.SIGHUP):
        # A signal that the caller ignores, as nohup does, stays ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            numbers.append(number)
    earlier_handlers = {}
    for number in numbers:
        earlier_handlers[number] = signal.signal(number, lambda *_: context.stop.set())
    try:
        yield
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _stopping_on_crashes(context: Context) -> Iterator[None]:
    """A thread that dies may leave a cell unread or unwatched, so the command stops, and ends with that error."""
    crashes: list[BaseException] = []

    def stop_for(death: threading.ExceptHookArgs) -> None:
        if death.exc_value and not isinstance(death.exc_value, SystemExit | Cancelled):
            crashes.append(death.exc_value)
            context.stop.set()

    earlier_hook = threading.excepthook
    threading.excepthook = stop_for
    try:
        yield
    finally:
        threading.excepthook = earlier_hook
        if crashes:
            raise crashes[0]


class PlainActivities:
    """Prints one line when an activity begins."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._begun: set[int] = set()

    def showing(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def update(self, activity: Activity) -> None:
        if activity.ended:
            self._begun.discard(activity.key)
            return
        if activity.announce and activity.key not in self._begun:
            print_line(self._console, activity.text)
        self._begun.add(activity.key)


class LiveActivities:
    """Keeps a line with a spinner on the terminal for as long as an activity lasts."""

    def __init__(self, console: Console) -> None:
        description = TextColumn("{task.description}", markup=False)
        columns = (SpinnerColumn(), TimeElapsedColumn(), description, _ShareDoneColumn())
        self._progress = Progress(*columns, console=console, transient=True, redirect_stdout=False)
        self._tasks: dict[int, TaskID] = {}

    def showing(self) -> contextlib.AbstractContextManager[object]:
        return self._progress

    def update(self, activity: Activity) -> None:
        if activity.ended:
            if activity.key in self._tasks:
                self._progress.remove_task(self._tasks.pop(activity.key))
            return
        if activity.key not in self._tasks:
            self._tasks[activity.key] = self._progress.add_task("", total=activity.total or None)
        description = text.one_line(f"{activity.text} {activity.detail}")
        self._progress.update(self._tasks[activity.key], description=description, completed=activity.done)


class _ShareDoneColumn(ProgressColumn):
    """A bar and a percentage, for work whose size is known."""

    def render(self, task: Task) -> RenderableType:
        if not task.total:
            return ""
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(task.total, task.completed, BAR_WIDTH), f"{task.percentage:.0f}%")
        return row


def _activities_for(console: Console) -> PlainActivities | LiveActivities:
    if sys.stderr.isatty():
        return LiveActivities(console)
    return PlainActivities(console)


class Display:
    """Shows each event, from whichever thread it comes."""

    def __init__(self, console: Console, activities: PlainActivities | LiveActivities, show_results: bool) -> None:
        self._console = console
        self._activities = activities
        self._show_results = show_results
        self._guard = threading.Lock()

    def __call__(self, event: Event) -> None:
        # A closed terminal must not cost the results.
        with self._guard, contextlib.suppress(OSError):
            if isinstance(event, Notice):
                print_line(self._console, event.text)
            elif isinstance(event, Finished):
                self._show_result(event.result)
            else:
                self._activities.update(event)

    def _show_result(self, result: Result) -> None:
        if not self._show_results:
            return
        verdict = styled(result, VERDICT_WIDTH)
        name = text.one_line(f"{result.scenario} {text.settings(result.axes)}")
        self._console.print(verdict, f"{result.seconds:6.1f} s  {name}", soft_wrap=True)
