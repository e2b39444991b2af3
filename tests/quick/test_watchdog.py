"""The watchdog's decisions, on recorded signs and a clock that the test moves."""

import itertools
import json

import pytest

from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Stuck
from tfmatrix.watch.output import Output
from tfmatrix.watch.ptx import PtxCompiler
from tfmatrix.watch.signs import Signs
from tfmatrix.watch.status import StatusLine
from tfmatrix.watch.watchdog import PTX_NOTE, STARTING_SECONDS, Watchdog

STALL = 10
LONG = 5 * STALL
PID = 7
BLOCKED = Stuck(cores=0, stacks="blocked", has_native=True)


class RecordedCell:
    """It writes what the probe and a script would, and the watchdog looks once a second."""

    def __init__(self, folder, started=True, may_warn=True, **options):
        options = Options(**{"stall": STALL, **options})
        self.events_file = folder / "events.jsonl"
        self.signs = Signs(self.events_file, Output(folder / "output.log", options))
        self.details = []
        self.notices = []
        self.looked_at = []
        self.inside = BLOCKED
        self.during_a_look = lambda: None
        self.exited = False
        status = StatusLine("a", lambda detail: self.details.append(detail), self.notices.append, may_warn)
        self.watchdog = Watchdog(options, self.signs, status, self.look_inside, lambda: self.exited)
        if started:
            self.report("start")
            self.settle()

    def look_inside(self, pid):
        self.looked_at.append(pid)
        self.during_a_look()
        return self.inside

    def report(self, name, **fields):
        with self.events_file.open("a") as stream:
            print(json.dumps({"e": name, "t": self.watchdog.seconds, "pid": PID, **fields}), file=stream)

    def print(self, text, end="\n"):
        self.signs.output.read_chunk((text + end).encode())

    def chatter(self, text):
        self.report("chatter", text=text)
        self.print(text)

    def begin_loops(self):
        self.report("stream", id="fit", source="fit", trains=True)
        self.report("stream", id="poll", source="session", trains=False)
        self.settle()

    def settle(self):
        """Have the watchdog see what has happened so far, with no time passing."""
        self.signs.read()
        assert self.watchdog.tick(0) is None

    def run(self, seconds, each_second=lambda cell, second: None):
        """The ending, or None if the cell is still running after that long."""
        for second in range(1, seconds + 1):
            each_second(self, second)
            self.signs.read()
            ending = self.watchdog.tick(1)
            if ending:
                return ending
        return None


@pytest.fixture
def cell_with(tmp_path):
    cells = []
    numbers = itertools.count()

    def make(**options):
        folder = tmp_path / str(next(numbers))
        folder.mkdir()
        cells.append(RecordedCell(folder, **options))
        return cells[-1]

    yield make
    for cell in cells:
        cell.signs.close()


def trains(cell, second):
    cell.report("step", id="fit", n=second)


def prints(cell, second):
    cell.print(f"batch {second}")


def prints_a_loss(cell, second):
    cell.print(f"loss {1 / second}")


def moves(cell, second):
    cell.report("moved", where="a.py:1")


def logs(cell, second):
    cell.print(f"2024-01-01 10:00:00.1: I loader.cc] opened {'x' * second}")


PROGRESS = {
    "training steps": trains,
    "new lines": prints,
    "new lines of a library's log": logs,
    "a row of dots": lambda cell, second: cell.print(".", end=""),
    "a progress bar": lambda cell, second: cell.print(f"{second}/500", end="\r"),
    "a shuffle buffer that fills": lambda cell, second: cell.print(f"Filling up shuffle buffer: {second} of 900"),
    "warnings in other words": lambda cell, second: cell.print(f"Warning: skipping {'x' * second}"),
    "new positions": moves,
    "a child's new positions": lambda cell, second: cell.report("moved", where="a.py:9", pid=PID + 1),
    "a busy call": lambda cell, second: cell.report("computing", where="a.py:1", seconds=second),
    "lines beside a monitor's": lambda cell, second: (cell.chatter(f"alive {second}"), prints(cell, second)),
}
NO_PROGRESS = {
    "silence": lambda cell, second: None,
    "steps that train nothing": lambda cell, second: cell.report("step", id="poll", n=second),
    "a stuck shuffle buffer": lambda cell, second: cell.print(f"10:{second} Filling up shuffle buffer: 3 of 900"),
    "the same line": lambda cell, second: cell.print("still here"),
    "a warning with other digits": lambda cell, second: cell.print(f"Warning: {second} tries at 0x{second + 9:x}"),
    "retries": lambda cell, second: cell.print(f"retrying in {second} s"),
    "dots after a word of waiting": lambda cell, second: cell.print("waiting .", end=""),
    "a monitor's lines": lambda cell, second: cell.chatter(f"alive {second}"),
    "a blocked call": lambda cell, second: cell.report("at", where="a.py:1"),
    "a child that waits too": lambda cell, second: cell.report("at", where="a.py:9", pid=PID + 1),
    "samples of memory": lambda cell, second: cell.report("memory", bytes=second),
}


@pytest.mark.parametrize("sign", PROGRESS)
def test_progress_is_no_hang(cell_with, sign):
    cell = cell_with()
    cell.begin_loops()
    assert cell.run(LONG, PROGRESS[sign]) is None
    assert cell.looked_at == []
    assert cell.notices == []


@pytest.mark.parametrize("sign", NO_PROGRESS)
def test_what_is_no_progress_ends_as_a_hang(cell_with, sign):
    cell = cell_with()
    cell.begin_loops()
    assert cell.run(STALL + 1, NO_PROGRESS[sign]) == "hang"  # A line is new the first time.
    assert cell.watchdog.quiet_seconds == STALL
    assert cell.watchdog.stuck == BLOCKED


def test_pauses_just_short_of_the_limit_never_add_up(cell_with):
    cell = cell_with()
    for number in range(5):
        assert cell.run(STALL - 1) is None
        cell.print(f"epoch {number}")
        cell.settle()
    assert cell.looked_at == []


def test_a_quiet_cell_is_warned_about_then_looked_into_then_ended(cell_with):
    cell = cell_with()
    cell.begin_loops()
    cell.run(3, trains)

    cell.run(4)
    assert cell.notices == []
    assert cell.details[-1] == "step 3"

    cell.run(5)
    assert [notice.text for notice in cell.notices] == ["a has gone quiet; it ends in 5 s unless it moves."]
    assert cell.details[-1] == "step 3, quiet for 9 of 10 s"
    assert cell.looked_at == []

    assert cell.run(1) == "hang"
    assert cell.looked_at == [PID]


def test_a_warm_cell_ends_without_a_warning(cell_with):
    cell = cell_with(may_warn=False)
    assert cell.run(LONG) == "hang"
    assert cell.notices == []


def test_a_cell_that_moves_during_the_look_gets_the_whole_limit_again(cell_with):
    cell = cell_with()
    cell.during_a_look = lambda: cell.print("done at last")
    assert cell.run(2 * STALL) is None
    assert cell.looked_at == [PID]
    assert cell.watchdog.stuck is None
    assert cell.run(1) == "hang"


def test_a_cell_that_exits_during_the_look_is_no_hang(cell_with):
    cell = cell_with()
    cell.exited = True
    assert cell.run(STALL) is None
    assert cell.looked_at == [PID]


def test_a_suspend_of_the_host_is_not_the_cells_time(cell_with):
    cell = cell_with(timeout=100)
    assert cell.watchdog.tick(3600) is None
    assert cell.looked_at == []


def test_python_gets_longer_to_start(cell_with):
    cell = cell_with(started=False)
    assert cell.run(STARTING_SECONDS - 1) is None
    assert cell.run(1) == "hang"


def test_a_script_without_the_probe_has_started_once_it_prints(cell_with):
    cell = cell_with(started=False)
    cell.print("hello")
    cell.settle()
    assert cell.run(STALL) == "hang"


@pytest.mark.parametrize(("stall", "allowed"), [(STALL, STARTING_SECONDS), (90, 90)])
def test_tensorflow_gets_longer_to_import(cell_with, stall, allowed):
    cell = cell_with(stall=stall)
    cell.report("importing")
    cell.settle()
    assert cell.run(allowed - 1) is None
    assert cell.run(1) == "hang"


@pytest.mark.parametrize("end_of_import", ["imported", "import-failed"])
def test_the_usual_limit_holds_after_the_import(cell_with, end_of_import):
    cell = cell_with()
    cell.report("importing")
    cell.report(end_of_import)
    cell.settle()
    assert cell.run(STALL) == "hang"


def test_the_time_limit_ends_a_cell_that_moves_and_keeps_its_stacks(cell_with):
    cell = cell_with(timeout=30)
    assert cell.run(29, moves) is None
    assert cell.run(1, moves) == "timeout"
    assert cell.watchdog.stuck == BLOCKED


def test_a_hang_that_coincides_with_the_time_limit_is_a_hang(cell_with):
    assert cell_with(timeout=STALL).run(LONG) == "hang"


def test_each_test_of_a_suite_has_the_whole_time_limit(cell_with):
    cell = cell_with(timeout=30)
    for _ in range(3):
        cell.report("test")
        cell.settle()
        assert cell.run(29, moves) is None
    assert cell.run(1, moves) == "timeout"


def test_steps_counts_the_losses_in_the_output(cell_with):
    cell = cell_with(steps=5, loss="loss")
    assert cell.run(LONG, prints_a_loss) == "stopped"
    assert cell.signs.printed_losses.losses == [(step, 1 / step) for step in range(1, 6)]


def test_steps_leaves_a_watched_loop_to_the_probe(cell_with):
    cell = cell_with(steps=5)
    cell.begin_loops()
    assert cell.run(LONG, trains) is None
    cell.report("stopped")
    assert cell.run(1) == "stopped"


def test_a_hang_short_of_the_steps_is_a_hang(cell_with):
    cell = cell_with(steps=5, loss="loss")
    cell.run(4, prints_a_loss)
    assert cell.run(LONG) == "hang"


@pytest.mark.parametrize("script", [prints, prints_a_loss])
def test_for_counts_from_the_first_line(cell_with, script):
    cell = cell_with(for_seconds=5, loss="loss")
    assert cell.run(20, moves) is None
    assert cell.run(LONG, script) == "stopped"
    assert cell.watchdog.seconds == 21 + 5


def test_for_never_takes_a_hang_for_a_pass(cell_with):
    cell = cell_with(for_seconds=5)
    cell.run(5, prints)
    assert cell.run(LONG) == "hang"


def test_for_waits_for_one_more_line_from_a_slow_script(cell_with):
    cell = cell_with(for_seconds=5)
    cell.print("epoch 1")
    assert cell.run(8) is None
    cell.print("epoch 2")
    assert cell.run(1) == "stopped"


@pytest.mark.parametrize("others", [logs, NO_PROGRESS["a monitor's lines"]])
def test_for_is_not_satisfied_by_lines_that_are_not_the_scripts_own(cell_with, others):
    cell = cell_with(for_seconds=2)
    cell.print("starting")
    assert cell.run(STALL - 1, others) is None


def test_for_does_not_run_during_the_import(cell_with):
    cell = cell_with(for_seconds=5)
    cell.report("importing")
    assert cell.run(LONG, prints) is None


def test_for_leaves_a_watched_loop_to_the_probe(cell_with):
    cell = cell_with(for_seconds=5)
    cell.begin_loops()
    trains(cell, 1)
    assert cell.run(LONG, prints) is None


def test_for_starts_again_with_each_test(cell_with):
    cell = cell_with(for_seconds=5)
    cell.run(5, prints)
    cell.report("test")
    assert cell.run(LONG, prints_a_loss) == "stopped"
    assert cell.watchdog.seconds == 6 + 5


def test_an_event_counts_once_its_line_is_whole(cell_with):
    cell = cell_with(started=False)
    cell.events_file.write_text('not JSON\n{"e": "start", ')
    cell.signs.read()
    assert cell.signs.timeline.main_pid is None
    with cell.events_file.open("a") as stream:
        stream.write('"pid": 3}\n')
    cell.signs.read()
    assert cell.signs.timeline.main_pid == 3


def test_a_link_in_the_place_of_the_events_is_not_read(cell_with):
    other = cell_with()
    cell = cell_with(started=False)
    cell.events_file.symlink_to(other.events_file)
    cell.signs.read()
    assert cell.signs.timeline.main_pid is None


def on_a_card(cell, cache, expects_ptx):
    cache.mkdir()
    (cache / "earlier").write_bytes(b"kernel")
    cell.watchdog.ptx_compiler = PtxCompiler(cache, expects_ptx)
    return cell


def test_a_ptx_cache_excuses_silence_only_while_it_grows(cell_with, tmp_path):
    cache = tmp_path / "ptx"
    cell = on_a_card(cell_with(), cache, expects_ptx=False)
    assert cell.run(LONG, lambda cell, second: (cache / "new").write_bytes(bytes(second))) is None
    assert cell.watchdog.notes == [PTX_NOTE]
    assert cell.run(STALL) == "hang"


@pytest.mark.parametrize(
    ("inside", "expects_ptx", "has_trained", "ending"),
    [
        pytest.param(Stuck(stacks="libnvidia-ptxjitcompiler.so"), False, True, None, id="compiler in the stacks"),
        pytest.param(Stuck(stacks="Process 9: ptxas a.ptx"), False, True, None, id="ptxas as a child"),
        pytest.param(Stuck(cores=1), True, False, None, id="busy with no native stacks"),
        pytest.param(Stuck(cores=1), False, False, "hang", id="the wheel has the card's kernels"),
        pytest.param(Stuck(cores=1), True, True, "hang", id="after the first step"),
        pytest.param(Stuck(cores=1, has_native=True), True, False, "hang", id="native stacks show no compiler"),
        pytest.param(Stuck(cores=0.1), True, False, "hang", id="idle"),
        pytest.param(Stuck(), True, False, "hang", id="the look failed"),
    ],
)
def test_what_a_look_shows_of_the_ptx_compiler(cell_with, tmp_path, inside, expects_ptx, has_trained, ending):
    cell = on_a_card(cell_with(), tmp_path / "ptx", expects_ptx)
    cell.inside = inside
    if has_trained:
        cell.begin_loops()
        cell.run(1, trains)
    assert cell.run(STALL) == ending
    assert cell.looked_at == [PID]
