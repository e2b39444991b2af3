"""Environments as people have them. Each sample describes the same one, and has one line that must be dropped."""

import pytest

from servers import make_wheel
from support import SAMPLES
from tfmatrix.config.axes import parse_end
from tfmatrix.model.selectors import FILE_KEY
from tfmatrix.plan.project import ProjectEnvironment
from tfmatrix.subjects.requirements import Requirements
from tfmatrix.util.errors import UserError

FILES = sorted((SAMPLES / "environments").iterdir())
WAYS_TO_SAVE = {
    "as written": str.encode,
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "Windows prompt": lambda text: f"(tf) PS C:\\work> pip freeze\n{text}(tf) PS C:\\work> ".encode(),
    "Unix prompt": lambda text: f"me@lab:~/work$ conda list -n tf\n{text}me@lab:~/work$".encode(),
    "fenced": lambda text: f"```text\n{text}\n[notice] A new release of pip is available\n```".encode(),
    "coloured": lambda text: f"\x1b[1m{text}\x1b[0m".encode(),
    "other case": lambda text: text.replace("tensorflow", "TensorFlow").replace("numpy", "NumPy").encode(),
    "indented": lambda text: "".join(f"    {line}" for line in text.splitlines(keepends=True)).encode(),
}


def read(here, content, name="environment.txt"):
    path = here.path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    needs = Requirements(is_an_environment=True)
    needs.add_file(path)
    return needs


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
@pytest.mark.parametrize("sample", FILES, ids=lambda path: path.name)
def test_each_kind_of_file_reads_the_same_however_it_was_saved(here, sample, way):
    needs = read(here, WAYS_TO_SAVE[way](sample.read_text()), sample.name)
    assert [line.lower() for line in needs.result()] == ["numpy==1.23.5", "six==1.16.0"]
    assert [str(line.allowed) for line in needs.axis_lines if line.axis == "tensorflow"] == ["==2.10.1"]
    (note,) = needs.notes
    assert any(dropped in note for dropped in ("pywin32==305", "bzip2==1.0.8", "colorama==0.4.6"))
    if not sample.name.startswith("pip-"):
        assert ProjectEnvironment(needs, releases=None).pythons() == ["3.10"]


@pytest.mark.parametrize(
    ("text", "lines", "noted"),
    [
        ("six 1.16.0\ntoml 0.10.0", ["six==1.16.0", "toml==0.10.0"], []),
        ("six == 1.16.0  # from pip freeze\ntoml", ["six==1.16.0", "toml"], []),
        ("Package Version Location\nmine 0.1 C:\\no\\such\n-umpy 1.0", [], ["-umpy", "C:\\no\\such"]),
        ("six @ file:///croot/six_16/work", ["six"], ["does not give"]),
        ("six @ file:///tmp/no/six-1.16.0-py3-none-any.whl", ["six==1.16.0"], ["six==1.16.0"]),
        ("# conda create --name tf --file this.txt\nsix==1.16.0", ["six==1.16.0"], []),
        ("dependencies: [six=1.15.0, {pip: [Six==1.16.0]}]", ["Six==1.16.0"], ["six==1.15.0"]),
        ("tensorflow-metal==1.1.0", [], ["tensorflow-metal"]),
        (
            "dependencies: [pytorch=2.1, librosa, libpng, numpy>=1.2]",
            ["torch==2.1.*", "librosa", "numpy>=1.2"],
            ["as torch", "libpng"],
        ),
        ("unheard 1.0 h1234_0\nlibclang 16.0.6 pypi_0 pypi", ["libclang==16.0.6"], ["unheard"]),
    ],
)
def test_only_what_is_changed_or_dropped_gets_a_note(here, text, lines, noted):
    needs = read(here, text)
    assert list(needs.result()) == lines
    assert len(needs.notes) == len(noted)
    assert all(word in note for word, note in zip(noted, needs.notes, strict=True))


def test_a_lock_may_have_a_version_for_each_python(here):
    text = """
        [[package]]
        name = "report"
        source = { virtual = "." }
        dependencies = [
            { name = "numpy", version = "1.19.5", marker = "python_full_version < '3.7'" },
            { name = "numpy", version = "1.21.6", marker = "python_full_version == '3.7.*'" },
        ]
        [[package]]
        name = "numpy"
        version = "1.19.5"
        [[package]]
        name = "numpy"
        version = "1.21.6"
    """
    expected = ('numpy==1.19.5; python_version == "3.6"', 'numpy==1.21.6; python_version == "3.7"')
    assert read(here, text).result() == expected


def test_an_edit_to_a_local_package_changes_its_requirement(here):
    here.write("package/pyproject.toml", '[project]\nname = "mine"')
    before = read(here, "-e .\\package[extra]").result()
    assert before[0].startswith("mine[extra] @ file://")
    here.write("package/__pycache__/mine.pyc", "")
    assert read(here, "-e package[extra]").result() == before
    here.write("package/mine.py", "")
    assert read(here, "-e package[extra]").result() != before


def test_a_script_cannot_have_a_local_package_built(here):
    file_name, content = make_wheel("labkit", "1.0")
    wheel = here.path / file_name
    wheel.write_bytes(content)
    needs = Requirements()
    needs.add(str(wheel))
    needs.add(f"labkit @ {wheel.as_uri()}")
    assert needs.result() == ("labkit==1.0",)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("Package Version\nsix", r":2: 'six' is not a row of `pip list`"),
        ("# Name Version Build\ntoml 1.0 py_0\nsix 1.0", r":3: .* is not a row of `conda list`"),
        ("dependencies: [six", "not a valid environment.yml"),
        ("dependencies: six", "not a valid environment.yml"),
        ("dependencies:\n", "not a valid environment.yml"),
        ("dependencies: ['six=>?']", "is not a conda package"),
        ("[[package]]\nname = 1", "not a valid uv.lock"),
        ("lock-version = '1.0'\n[[packages]]\nname = 'a'\nmarker = '('", "not a valid uv.lock"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(here, text, complaint):
    with pytest.raises(UserError, match=complaint):
        read(here, text)


def test_an_end_may_be_one_file_with_settings(here, monkeypatch):
    monkeypatch.chdir(here.path)
    for name in ("freeze", "2.15", "b.txt"):
        here.write(name, "six")
    assert parse_end(["freeze", "2.15", "env.A=x/y.txt"]) == {
        FILE_KEY: "freeze",
        "tensorflow": "2.15",
        "env.A": "x/y.txt",
    }
    with pytest.raises(UserError, match=r"There is no file a\.txt"):
        parse_end(["a.txt"])
    with pytest.raises(UserError, match="An end is one environment"):
        parse_end(["freeze", "b.txt"])
