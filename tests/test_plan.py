"""Planning, against the real package index."""

import datetime
import tomllib

import pytest
from packaging.version import Version

from support import NO_NETWORK, verdict
from tfmatrix.util import versions


def plan(here, *arguments):
    ran = here.tfmatrix("plan", "--json", *arguments)
    assert ran.code == 0, ran.err
    return ran


def values(ran, key):
    return [cell["axes"].get(key) for cell in ran.cells]


def test_versions_come_from_the_index_with_the_newest_python_of_each(here):
    ran = plan(here, "gemm_launch", "--tf", "1.8, 2.12..2.14", "--tf", "v2.15.0", "--device", "cpu")
    assert values(ran, "tensorflow") == ["1.8.0", "2.12.1", "2.13.1", "2.14.1", "2.15.0"]
    assert values(ran, "python") == ["3.6", "3.11", "3.11", "3.11", "3.11"]
    assert {cell["status"] for cell in ran.cells} == {"planned"}


def test_a_plan_downloads_no_package_and_gives_the_size(here):
    ran = here.tfmatrix(
        "plan", "gemm_launch", "--tf", "2.15", "--json", env={"TFMATRIX_CACHE": str(here.path / "cache")}
    )
    assert ran.json["download_bytes"] > 200e6
    assert not (here.path / "cache/files").exists()


def test_a_combination_that_cannot_exist_is_a_skip_with_its_reason(here):
    ran = plan(
        here, "gemm_launch", "--tf", "2.15", "--python", "3.7,3.11", "--with", "numpy=1.26,1.19", "--device", "cpu"
    )
    assert list(map(verdict, ran.cells)) == ["skip incompatible"] * 2 + ["planned", "skip incompatible"]
    assert "no wheel for Python 3.7" in ran.cells[0]["message"]
    assert "numpy==1.19.5 has no wheel for Python 3.11" in ran.cells[3]["message"]


def test_the_default_python_is_one_that_a_pinned_package_has(here):
    cell = plan(here, "gemm_launch", "--tf", "2.8", "--with", "numpy=1.20", "--device", "cpu").cell
    assert cell["axes"] == {"tensorflow": "2.8.4", "python": "3.9", "device": "cpu", "numpy": "1.20.3"}


def test_a_dated_nightly_is_the_newest_on_or_before_that_day_and_shows_its_age(here):
    newest = plan(here, "gemm_launch", "--tf", "nightly", "--device", "cpu").cell
    day = versions.nightly_date(newest["axes"]["tensorflow"]) - datetime.timedelta(1)
    earlier = plan(here, "gemm_launch", "--tf", f"nightly:{day}", "--device", "cpu").cell
    assert versions.nightly_date(earlier["axes"]["tensorflow"]) <= day
    assert "ago" in earlier["notes"][0]


MATRIX = """
    scenarios = ["fit_hang", "./repro.py"]

    [axes]
    tensorflow = [2.10, "2.15"]
    device = "cpu"
    env.TF_ENABLE_ONEDNN_OPTS = [0, 1]
    param.batch = [16, 32]

    [[exclude]]
    tensorflow = 2.10
    env.TF_ENABLE_ONEDNN_OPTS = "1"

    [[include]]
    scenario = "gemm_launch"
    tensorflow = "1.13"
"""


def test_a_matrix_file_with_exclude_and_include(here):
    here.write("lab/repro.py", "print('takes no parameter')")
    ran = plan(here, here.write("lab/m.toml", MATRIX))
    found = {
        (cell["scenario"], *(v for k, v in cell["axes"].items() if k not in ("python", "device"))) for cell in ran.cells
    }
    stacks = [("2.10.1", "0"), ("2.15.1", "0"), ("2.15.1", "1")]
    assert found == {
        *(("fit_hang", *stack, batch, "graph") for stack in stacks for batch in ("16", "32")),
        *(("repro", *stack) for stack in stacks),
        *(("gemm_launch", "1.13.2", value) for value in "01"),
    }
    assert len({cell["id"] for cell in ran.cells}) == len(found)
    assert set(values(plan(here, "lab/m.toml", "--tf", "2.12.0"), "tensorflow")) == {"2.12.0"}
    assert values(plan(here, "lab/m.toml", "--only", "batch=16"), "param.batch") == ["16"] * 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_matrix_file_from_windows_gives_the_same_cells(here, encoding):
    here.write("repro.py", "")
    expected = plan(here, here.write("m.toml", MATRIX)).cells
    (here.path / "m.toml").write_bytes((here.path / "m.toml").read_text().replace("\n", "\r\n").encode(encoding))
    assert plan(here, "m.toml").cells == expected


def test_init_writes_a_file_that_plans_and_never_overwrites(here):
    assert here.tfmatrix("init").code == 0
    text = (here.path / "tfmatrix.toml").read_text()
    assert {cell["scenario"] for cell in plan(here).cells} == set(tomllib.loads(text)["scenarios"])
    here.write("tfmatrix.toml", "mine")
    assert (here.tfmatrix("init").code, (here.path / "tfmatrix.toml").read_text()) == (2, "mine")


def test_the_bundled_matrices(here):
    quick = plan(here, "--device", "cpu")
    assert len(quick.cells) == 15
    assert [Version(each).major for each in sorted(set(values(quick, "tensorflow")), key=Version)] == [1, 2, 2]
    reported = plan(here, "reported")
    assert len({cell["scenario"] for cell in reported.cells}) == 6
    pairs = {(cell["axes"]["tensorflow"], cell["axes"].get("cuda")) for cell in reported.cells}
    assert {("1.12.3", "9.0"), ("1.13.2", "10.0"), ("1.14.0", "10.0"), ("1.8.0", "9.0"), ("2.1.4", "10.1")} <= pairs


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("fit_hang --tf 2.16.0", "--tf: tensorflow has no release 2.16.0. Did you mean 2.16.1?"),
        ("fit_hang --tf lastest", "Did you mean latest?"),
        ("fit_hnag", "Did you mean fit_hang?"),
        ("trian.py", "Did you mean train.py?"),
        ("fit_hang --python 2.7", "--image"),
        ("fit_hang --device gpo", "Did you mean gpu?"),
        ("fit_hang --param btach=1", "Did you mean batch?"),
        ("fit_hang --param mode=eagre", "Did you mean eager?"),
        ("fit_hang --with tensorflow==2.3", "--tf"),
        ("fit_hang --with sklearn=99", "sklearn has no release 99"),
        ("fit_hang --with tfmatrix-no-such-package", "no package tfmatrix-no-such-package"),
        ("fit_hang --env NAME", "NAME=VALUE"),
        ("fit_hang --as-of 2020-13-01", "2020-10-01"),
        ("fit_hang --cuda 12.7", "CUDA has no release 12.7"),
        ("fit_hang --memory lots", "8G"),
        ("fit_hang --fail-if (", "not a regular expression"),
        ("fit_hang --fail-on slwo", "Did you mean slow?"),
        ("fit_hang --only nothing", "matches none"),
        ("fit_hang --data /no/such/folder", "no file or folder /no/such/folder"),
        ("fit_hang --system-package g++;reboot", "not a Debian package"),
        ("fit_hang --stall nan", "--stall"),
        ("fit_hang -r absent.txt", "Cannot read absent.txt"),
        ("fit_hang --tf 2.15 --reference 2.14", "none of this run's cells"),
        ("fit_hang --tf 2.14 2.15.1", "commas"),
        ("fit_hang --resume", "--out"),
        ("fit_hang --interpreter /no/python", "no interpreter /no/python"),
        ("fit_hang --backend docker", "No Docker engine answers"),
    ],
)
def test_bad_input_is_one_message_and_status_2_before_any_download(here, arguments, words):
    here.write("train.py", "")
    env = {"TFMATRIX_CACHE": str(here.path / "cache"), "DOCKER_HOST": f"unix://{here.path}/absent.sock"}
    ran = here.tfmatrix("run", *arguments.split(), env=env)
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1), ran.err
    assert words in ran.err
    assert not (here.path / "cache/files").exists()
    assert not (here.path / "results").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('scenarios = ["fit_hang"]\nrepaet = 3', "m.toml:2: Unknown key repaet. Did you mean repeat?"),
        (
            'scenarios = ["fit_hang"]\n[axes]\n\ntensorflw = "2.15"',
            "m.toml:4: Unknown axis tensorflw. Did you mean tensorflow?",
        ),
        ('scenarios = ["fit_hang"]\n[axes]\ntensorflow = "2.16.0"', "m.toml:3: tensorflow has no release 2.16.0"),
        ('scenarios = ["fit_hang"]\n[axes]\ntensorflow = 2.15.0', "m.toml:3: This is not valid TOML"),
        ('scenarios = ["fit_hang"]\n[axes]\nrepeat = 2', "Move it above [axes]"),
        ('scenarios = ["fit_hang"]\n[axes]\npython = []', "python has no values"),
        ('\nscenarios = ["fit_hagn"]', "m.toml:2: There is no script or bundled scenario fit_hagn"),
        ('scenarios = ["fit_hang"]\nrepeat = 0', "m.toml:2: repeat = 0 is not allowed"),
        (
            'scenarios = ["fit_hang"]\n[[known]]\nkind = "hung"',
            "m.toml:3: hung is not a kind of failure. Did you mean hang?",
        ),
        ('scenarios = ["fit_hang"]\n[exclude]\ndevice = "gpu"', "[[exclude]]"),
        ("format = 2", "Upgrade tfmatrix"),
        ("", "nothing to run"),
        ('scenarios = ["fit_hang"]\n[axes]\n' + "".join(f"env.V{n} = [0, 1]\n" for n in range(60)), "limit is 100,000"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_malformed_matrix_file_gives_the_place_and_the_fix(here, text, words):
    ran = here.tfmatrix(
        "run", here.write("m.toml", f"{text}\n") if text[:1] != "\n" else here.write("m.toml", f"#{text}")
    )
    assert (ran.code, words in ran.err) == (2, True), ran.err


def test_an_index_that_does_not_answer(here):
    ran = here.tfmatrix("plan", env=NO_NETWORK | {"TFMATRIX_CACHE": str(here.path / "cache")})
    assert (ran.code, "Check the network" in ran.err) == (2, True)
