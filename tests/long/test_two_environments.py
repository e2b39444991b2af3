"""Real bisections between two environments. Most use small packages beside one TensorFlow, which keeps them cheap."""

import pytest

from support import OLD
from tfmatrix import api

MOVES = {
    "attrs": ("18.2.0", "20.3.0"),
    "cachetools": ("3.1.0", "4.2.0"),
    "certifi": ("2018.11.29", "2019.9.11"),
    "click": ("7.0", "7.1"),
    "colorama": ("0.4.1", "0.4.4"),
    "decorator": ("4.3.0", "4.4.2"),
    "humanize": ("1.0.0", "2.4.0"),
    "idna": ("2.7", "2.10"),
    "inflection": ("0.4.0", "0.5.1"),
    "markdown": ("3.1", "3.1.1"),
    "more-itertools": ("6.0.0", "8.0.0"),
    "packaging": ("19.0", "20.1"),
    "pyasn1": ("0.4.5", "0.4.8"),
    "pyparsing": ("2.3.1", "2.4.2"),
    "pytz": ("2018.9", "2019.3"),
    "semver": ("2.8.1", "2.10.2"),
    "six": ("1.12.0", "1.15.0"),
    "sortedcontainers": ("2.0.5", "2.2.0"),
    "toml": ("0.10.0", "0.10.2"),
    "toolz": ("0.11.0", "0.11.1"),
    "wcwidth": ("0.1.8", "0.2.5"),
    "werkzeug": ("0.15.4", "0.16.1"),
}
NEEDS_OLD_SIX = "import six\nassert six.__version__ < '1.14'"


def bisect(here, script, good, bad):
    answer = here.run(here.write("repro.py", script), "--good", good, "--bad", bad, verb="bisect", tf=None).json
    print(answer["text"])
    return answer


def culprits(answer):
    return {(culprit["axis"], culprit["good"], culprit["bad"]) for culprit in answer["culprits"]}


def freezes(here, good, bad, tensorflows=(OLD, OLD)):
    ends = zip(("works.txt", "fails.txt"), tensorflows, (good, bad), strict=True)
    return [here.write(name, "\n".join([f"tensorflow=={tensorflow}", *pins])) for name, tensorflow, pins in ends]


def interpreter(here, pin):
    flags = ["--tf", OLD, "--with", pin, "--device", "cpu", "--backend", "local", "--json"]
    (built,) = here.tfmatrix("build", "fit_hang", *flags).json["environments"]
    return f"interpreter={built['location']}"


def test_freezes_that_differ_in_22_packages_take_at_most_12_environments(here):
    good = [f"{name}=={before}" for name, (before, _) in MOVES.items()]
    bad = [f"{name}=={after}" for name, (_, after) in MOVES.items()]
    answer = bisect(here, "import attr\nattr.ib(convert=int)", *freezes(here, good, bad))
    assert culprits(answer) == {("attrs", "19.1.0", "19.2.0")}
    assert "differ in 22 settings" in answer["text"]
    assert len(list(here.out.glob("environments/*"))) <= 12


def test_two_packages_that_fail_only_together_are_both_named(here):
    script = "import importlib.util, six\nassert six.__version__ < '1.14' or not importlib.util.find_spec('toml')"
    answer = bisect(here, script, *freezes(here, ["six==1.13.0"], ["six==1.14.0", "toml==0.10.0"]))
    assert culprits(answer) == {("six", "1.13.0", "1.14.0"), ("toml", "(unset)", "0.10.0")}


def test_a_release_with_two_numbers_is_not_taken_for_its_series(here):
    script = "import markdown\nassert markdown.__version__ != '3.1.1'"
    answer = bisect(here, script, *freezes(here, ["markdown==3.0.1"], ["markdown==3.1.1"]))
    assert culprits(answer) == {("markdown", "3.1", "3.1.1")}


@pytest.mark.parametrize(
    ("failing", "axes"),
    [
        ("new_toml", {"toml"}),
        ("new_tensorflow and new_toml", {"tensorflow", "toml"}),
        ("new_tensorflow", {"tensorflow"}),
    ],
)
def test_tensorflow_is_blamed_only_where_it_matters(here, failing, axes):
    script = f"""
        import pathlib, toml
        new_tensorflow = any(pathlib.Path(toml.__file__).parents[1].glob("tensorflow-{OLD}.dist-info"))
        new_toml = toml.__version__ != "0.10.0"
        assert not ({failing})
    """
    ends = freezes(here, ["toml==0.10.0"], ["toml==0.10.1"], tensorflows=("1.13.2", OLD))
    assert {axis for axis, _, _ in culprits(bisect(here, script, *ends))} == axes


def test_two_interpreters_end_on_a_package(here):
    answer = bisect(here, NEEDS_OLD_SIX, interpreter(here, "six==1.13.0"), interpreter(here, "six==1.14.0"))
    assert culprits(answer) == {("six", "1.13.0", "1.14.0")}
    assert answer["warnings"] == []


def test_a_rebuild_that_passes_where_its_interpreter_fails_is_told_first(here):
    environment = interpreter(here, "six==1.14.0").removeprefix("interpreter=")
    wrapper = here.path / here.write("patched/python", f'#!/bin/sh\nPATCHED=1 exec {environment}/bin/python "$@"')
    wrapper.chmod(0o755)
    script = "import os\nassert 'PATCHED' not in os.environ"
    answer = bisect(here, script, interpreter(here, "six==1.13.0"), f"interpreter={wrapper}")
    assert answer["text"].startswith("The rebuild of the bad end does not behave like the original.")
    assert answer["culprits"] == []


def test_a_good_file_that_fails_here_is_told_first(here):
    answer = bisect(here, NEEDS_OLD_SIX, *freezes(here, ["six==1.14.0"], ["six==1.16.0"]))
    assert answer["text"].startswith("The rebuild of the good end does not behave like the original.")
    assert answer["culprits"] == []


def test_why_takes_files_from_python(here):
    good, bad = (here.path / name for name in freezes(here, ["six==1.13.0"], ["six==1.14.0"]))
    script = here.path / here.write("repro.py", NEEDS_OLD_SIX)
    answer = api.why(script, good=good, bad=bad, options={"backend": "local"}, switches=False, out=here.path / "out")
    assert (answer.kind, answer.good["six"], answer.bad["six"]) == ("exception", "1.13.0", "1.14.0")
