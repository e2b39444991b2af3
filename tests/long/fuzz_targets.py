"""What the fuzzer tries. Each target has `seeds`, and a `read` that works in the current folder."""

import contextlib
import random
import shutil
from pathlib import Path

from fuzz_bundles import altered, valid_bundles
from packaging.requirements import Requirement

from support import ROOT, SAMPLES
from tfmatrix.bundle.again import plan_again
from tfmatrix.config import axes
from tfmatrix.judge import metrics
from tfmatrix.model.mounts import parse_mount
from tfmatrix.model.plan import Card, Host
from tfmatrix.model.timeline import Timeline
from tfmatrix.plan.planner import make_plan
from tfmatrix.plan.shards import parse_shard
from tfmatrix.report.layout import Choice
from tfmatrix.report.text import clean
from tfmatrix.resolve.requirements import applies, unpinned
from tfmatrix.runtime.context import Context
from tfmatrix.sources.downloads import FILES
from tfmatrix.sources.index import Index, Project
from tfmatrix.sources.pages import File
from tfmatrix.sources.settings import CONDA_FORGE
from tfmatrix.subjects import notebooks
from tfmatrix.subjects.kinds.script import read_script
from tfmatrix.subjects.requirements import Requirements
from tfmatrix.util import units, versions
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.diff import compare_runs
from tfmatrix.workflows.overrides import Overrides
from tfmatrix.workflows.report import write_report
from tfmatrix.workflows.request import Request, open_request
from tfmatrix.workflows.rerun import attempts_for_flaky_cells, open_earlier_run

RELEASES = ("1.14.0", "2.10.0", "2.15.0.post1", "2.15.1", "2.16.0rc0", "2.16.1", "2.17.0.dev20240301")
HOST = Host("lab", driver="550.54", cards=(Card(0, "", "H100", "9.0", 2**36),))


class ListedIndex(Index):
    """Every project has the same few releases, so that planning needs no network."""

    def __init__(self):
        super().__init__(Context(Path("cache").absolute()))
        self._files_of_any = [
            File(f"a-{version}-cp311-cp311-manylinux1_x86_64.whl", version, "", "0" * 64, uploaded="2024-03-01")
            for version in RELEASES
        ]

    def project(self, name, refresh=False):
        return Project(name, self._files_of_any)


def plan_of(target, index):
    with open_request(Request([target])) as workload:
        return make_plan(workload.matrix, index, HOST, scenarios=workload.scenarios)


class Bundles:
    """A bundle, through each way in: its reports, a comparison, a rerun's plan and locks, and new axes."""

    def __init__(self):
        self.bundles = valid_bundles()
        self.index = ListedIndex()
        self.seeds = [random.Random(number).randbytes(64) for number in range(200)]
        Path("valid.zip").write_bytes(altered(self.bundles[1:], b""))

    def read(self, data):
        Path("a.zip").write_bytes(altered(self.bundles, data))
        shutil.rmtree("out", ignore_errors=True)
        self._repeat()  # Where a bundle cannot be opened, this refuses it for all.
        with contextlib.suppress(UserError):
            write_report(["a.zip"], "out", Choice())
        with contextlib.suppress(UserError):
            write_report(["a.zip", "valid.zip"], "out", Choice(), judge_again=True)
        with contextlib.suppress(UserError):
            compare_runs("valid.zip", "a.zip")
        plan_of("a.zip", self.index)

    def _repeat(self):
        with open_earlier_run("a.zip", Overrides(), only_failed=False) as earlier:
            attempts_for_flaky_cells(earlier.results)
            plan = plan_again(earlier.run, earlier.plan, earlier.matrix, earlier.chosen_cells, self.index, HOST)
            assert plan.matrix.untrusted
            assert plan.matrix.options.backend == "auto"
            for key, spec in plan.environments.items():
                assert not spec.interpreter
                if not spec.image:
                    addresses = [archive.url for archive in earlier.run.lock(key).archives]
                    assert all(address.startswith((FILES, CONDA_FORGE)) for address in addresses)


class MatrixFiles:
    """A matrix file, as far as its plan."""

    def __init__(self):
        self.index = ListedIndex()
        Path("a.py").write_text("")
        Path("r.txt").write_text("six\n")
        self.seeds = [
            (ROOT / "matrix/tfmatrix/data/example.toml").read_bytes(),
            b'scenarios = "a.py"\n[slurm]\ntime = 5\ngpus = {a100 = "8.0"}\nmemory = "8G"\ncpus = 2\ndriver = "550"',
            b'format = 1\nname = "n"\nscenarios = ["a.py"]\nrepeat = 2\ntimeout = 1.5\nmemory = "1G"\nfor = 3\n',
            b'scenarios = "a.py"\nloss = "l=(\\\\S+)"\nfail_if = ["a+"]\nfail_on = ["slow"]\nonly = ["tf=2.1*"]\n',
            b'project = "."\nmodule = "a"\nrequirements = ["r.txt"]\ndata = ["a.py:b:rw"]\nsystem_packages = "g++"\n',
            b'scenarios = "a.py"\nrequires = ["a>=1; os_name==\'x\'"]\nreference = ["2.15"]\n[axes]\ntf = 2.15\n',
            b'scenarios = "a.py"\n[axes]\ntf = ["2.10..", "nightly"]\nwith.b = 2.10\nenv.A = [1, true]\nparam.c = 1\n',
            b'scenarios = "a.py"\n[axes]\ndevice = "gpu"\ncuda = "12.2"\ncudnn = 8\nas_of = 2024-04-01\npython = 3.11',
            b'[[include]]\nscenario = "a.py"\nimage = "a:1"\n[[include]]\nscenario = "a.py"\ninterpreter = "sh"\n',
            b'scenarios = "a.py"\n[[exclude]]\ntf = "1..2"\n[[known]]\nscenario = "a*"\nkind = "hang"\nreason = "r"\n',
        ]

    def read(self, data):
        Path("m.toml").write_bytes(data)
        plan_of("m.toml", self.index)


class RequirementFiles:
    """Each place that holds requirements, as far as what the resolver asks of them. The first byte says which."""

    def __init__(self):
        Path("more.txt").write_text("a<2\nb @ https://h/b.zip\n-r input\n")
        self.seeds = [
            b"\0a>=1 # b\n-c input\n-e git+https://h/x.git#egg=x\nb[c] ; os_name=='x' \\\n --hash=a",
            b"\0-c more.txt\n--index-url=https://u:p@h\na~=1.0,!=1.1.*\ntensorflow===2\nc @ file:///c\n./d\ne=1=b\n",
            b"\0a; (python_version < '3.9' or extra == 'x') and 'l' in sys_platform\nhttps://h/a-1.zip#subdirectory=s",
            b'\1[project]\ndependencies = ["a>=1"]\n[tool.poetry.dependencies]\nb = "1"\n',
            b'\1[project]\ndynamic = ["dependencies"]\n[tool.setuptools.dynamic]\ndependencies = {file = ["more.txt"]}',
            b"\2" + (SAMPLES / "colab.ipynb").read_bytes(),
            b'\2{"cells": [{"cell_type": "code", "source": "%%writefile r\\na"}, '
            b'{"cell_type": "code", "source": ["!pip install -r r -c more.txt | tee\\n", "import pandas"]}]}',
            b'\3# /// script\n# dependencies = ["a"]\n# [tool.tfmatrix]\n# params = {a = [1]}\n# ///\nimport b.c',
        ]

    def read(self, data):
        kind = sum(data[:1]) % 4
        path = Path(("input", "input.toml", "input.ipynb", "input.py")[kind]).absolute()
        path.write_bytes(data[1:])
        needs = Requirements()
        if path.suffix == ".ipynb":
            notebooks.add_notebook(needs, path)
        elif path.suffix == ".py":
            needs.lines += read_script(path, path.parent).requires
        else:
            needs.add_file(path)
        for line in (*needs.result(), *needs.constraints()):
            requirement = Requirement(line)
            applies(requirement, "3.11")
            list(requirement.specifier.filter(RELEASES))
            Requirement(unpinned(requirement))


class Words:
    """The values of flags, and the probe's events."""

    seeds = (
        b"2.9..2.16, v2.15.*,2.16.0-rc0,nightly:2026-01-01",
        b"numpy=1.26,2.0",
        b'{"e":"stream","id":"1","source":"fit","trains":true}\n{"e":"step","id":"1","n":1,"t":2,"loss":3,"seconds":1}',
    )

    def read(self, data):
        timeline = Timeline()
        for line in data.splitlines():
            timeline.read(line)
        metrics.curves(timeline)

        text = data.decode(errors="ignore")
        parsers = [axes.parse_with, parse_mount, parse_shard, units.parse_size, units.parse_duration, clean]
        for parse in (*parsers, versions.natural, self._assignment, self._settings, self._versions):
            with contextlib.suppress(UserError):
                parse(text)

    def _assignment(self, text):
        axes.parse_assignment("env", text)

    def _settings(self, text):
        axes.parse_settings([text])

    def _versions(self, text):
        releases = [versions.parse(name) for name in RELEASES]
        for word in axes.axis_values("tensorflow", axes.split(text)):
            versions.matches(word, "2.15.0")
            for found in versions.select("tensorflow", word, releases):
                versions.followed(word, str(found))


TARGETS = {"bundles": Bundles, "matrices": MatrixFiles, "requirements": RequirementFiles, "words": Words}
