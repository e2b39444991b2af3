"""Each script in tests/corpus/causes raises the cause that causes.json gives, and passes once it takes the next step."""

import json
import re
import shutil

import pytest

from support import KERAS_2, ROOT, verdict
from tfmatrix.judge.causes import rules

CORPUS = ROOT / "tests/corpus/causes"
TABLE = json.loads((CORPUS / "causes.json").read_text())
VERSIONS = sorted({version for causes in TABLE.values() for version in causes})
KERAS_3 = "2.18.1"
ONLY_IN_KERAS_3 = {rule.id for rule in rules() if rule.keras_3}
IMPORTS_KERAS_ITSELF = re.compile(r"^ *(import|from) keras\b", re.MULTILINE)


@pytest.fixture
def corpus(here):
    shutil.copytree(CORPUS, here.path, dirs_exist_ok=True)
    return here


def source_of(name):
    return (CORPUS / f"{name}.py").read_text()


def run_as_a_suite(folder, names, *flags, tf):
    """Each script's cell, by name. A suite imports TensorFlow once, where each failing script would import it anew."""
    tests = [f"def test_{name}(tmpdir):\n    tmpdir.chdir()\n    import {name}\n" for name in names]
    suite = folder.write("test_scripts.py", "\n".join(tests))
    ran = folder.run(suite, "--timeout", 1800, *flags, tf=tf)
    return {name: ran.of(f"{suite}::test_{name}") for name in names}


def cause_or_verdict(cell):
    if cell["cause"]:
        return cell["cause"]["id"]
    return verdict(cell)


@pytest.mark.parametrize("tf", VERSIONS)
def test_each_script_raises_its_cause(corpus, tf):
    expected = {name: causes[tf] for name, causes in TABLE.items() if tf in causes}
    cells = run_as_a_suite(corpus, expected, tf=tf)
    assert {name: cause_or_verdict(cell) for name, cell in cells.items()} == expected


@pytest.mark.parametrize(("tf", "abi"), [("1.14.0", 1), ("1.15.0", 0)])
def test_the_abi_is_that_of_the_cells_own_wheel(corpus, tf, abi):
    cause = corpus.run("custom_op_abi.py", tf=tf).cell["cause"]
    assert f"-D_GLIBCXX_USE_CXX11_ABI={abi}." in cause["cause"]
    assert verdict(corpus.run("custom_op_abi.py", "--env", "FIXED=1", tf=tf).cell) == "pass"


@pytest.mark.parametrize("tf", VERSIONS[1:])
def test_each_next_step_works(corpus, tf):
    """Each script is tried on the newest version on which it fails."""
    names = []
    for name, causes in TABLE.items():
        failing = [version for version in VERSIONS if causes.get(version, "pass") != "pass"]
        if failing[-1] == tf and "FIXED" in source_of(name):
            names.append(name)
    ran = corpus.run(*(f"{name}.py" for name in names), "--env", "FIXED=1", "--warm", tf=tf)
    assert ran.verdicts == dict.fromkeys(names, "pass")


def test_keras_2_is_a_way_out_wherever_that_is_advised(corpus):
    advised = [name for name, causes in TABLE.items() if causes.get(KERAS_3) in ONLY_IN_KERAS_3]
    assert {TABLE[name][KERAS_2] for name in advised} == {"pass"}

    through_tf_keras = [name for name in advised if not IMPORTS_KERAS_ITSELF.search(source_of(name))]
    flags = ["--with", "tf_keras", "--env", "TF_USE_LEGACY_KERAS=1"]
    cells = run_as_a_suite(corpus, through_tf_keras, *flags, tf=KERAS_3)
    assert {name: verdict(cell) for name, cell in cells.items()} == dict.fromkeys(through_tf_keras, "pass")
