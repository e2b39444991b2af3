"""Observations made by hand, for tests of the judge."""

import itertools
import math

from tfmatrix.judge.attempt import judge
from tfmatrix.judge.setting import Setting
from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Observation
from tfmatrix.model.plan import Cell
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.timeline import Timeline

NAN = math.nan
FALLING = [1 / step for step in range(1, 61)]
MEGABYTE = 2**20
TENSORFLOW = "2.15.1"


def setting(device="cpu", ignore=(), import_error="", **options):
    cell = Cell("a", "a", {"device": device})
    scenario = Scenario("a", "script", "a.py", ".", ignore=ignore)
    return Setting(cell, scenario, Options(**options), TENSORFLOW, import_error)


class Recording:
    """Events as the probe writes them, one second apart. The methods that add to it can be chained."""

    def __init__(self, imported=TENSORFLOW):
        self.timeline = Timeline()
        self.clock = itertools.count(1)
        self.seen = {"ending": "exit"}
        self.add("start")
        if imported:
            self.add("imported", version=imported, file="tensorflow.py")

    def add(self, event, pid=1, **fields):
        self.timeline.add({"e": event, "t": next(self.clock), "pid": pid, **fields})
        return self

    def loop(
        self,
        losses,
        where="a.py:1",
        model="",
        source="tape",
        trains=True,
        facts=("applied",),
        look=lambda step: {},
        megabytes=lambda step: 500,
        **timing,
    ):
        """`look` gives what is unusual about the weights after a step. `timing` is each step's seconds and wait."""
        name = f"1.{len(self.timeline.streams)}"
        self.add("stream", id=name, source=source, trains=trains, where=where, model=model)
        for fact in facts:
            self.add("fact", id=name, name=fact, value=True)
        self.add("look", id=name, n=0, variables=4, largest=1)
        for step, loss in enumerate(losses, 1):
            self.add("step", id=name, n=step, loss=loss, memory=megabytes(step) * MEGABYTE, **timing)
            weights = {"variables": 4, "changed": 4, "largest": 1} | look(step)
            self.add("look", id=name, n=step, **weights)
        return self

    def passes(self, *batches):
        """Each is one pass over the input, with that many batches."""
        for count in batches:
            self.add("pass", where="a.py:3", batches=count, steps=count)
        return self

    def optimizer(self):
        return self.add("optimizer", where="a.py:1")

    def fit(self, **changes):
        asked = {"where": "a.py:1", "epochs_asked": 10, "steps_asked": 8}
        done = {"epochs": 10, "empty_epochs": 0, "last_epoch": 10, "batches": 80, "was_stopped": False}
        return self.add("fit", **asked | done | changes)

    def result(self, finite, what="evaluation", model="m", where="a.py:9"):
        return self.add("result", model=model, what=what, where=where, finite=finite, value="nan", count=1, size=8)

    def death(self, **changes):
        fields = {"pid": 2, "job": "train[1]", "uses_tensorflow": True, "type": "ValueError", "message": "no"}
        return self.add("worker-died", **fields | changes)

    def raises(self, type="ValueError", message="no", **fields):
        return self.add("exception", type=type, message=message, **fields).ends("exit", exit_code=1)

    def ends(self, ending, **seen):
        return self.shows(ending=ending, **seen)

    def shows(self, **seen):
        """Set what was seen from outside the process, by the fields of `Observation`."""
        self.seen |= seen
        return self

    def observation(self):
        return Observation(timeline=self.timeline, **self.seen)

    def judge(self, **choices):
        return judge(self.observation(), setting(**choices))
