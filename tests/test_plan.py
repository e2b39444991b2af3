"""Planning, against the real package index."""

import datetime
import socket
import tomllib

import pytest
from packaging.version import Version

from support import verdict
from tfmatrix.util import versions


def plan(here, *arguments):
    ran = here.tfmatrix("plan", "--json", *arguments)
    assert ran.code == 0, ran.err
    return ran


def empty_cache(here):
    return {"TFMATRIX_CACHE": str(here.path / "cache")}


def values(ran, key):
    return [cell["axes"].get(key) for cell in ran.cells]


def test_versions_come_from_the_index_with_the_newest_python_of_each(here):
    ran = plan(here, "gemm_launch", "--tf", "1.8, 2.12..2.14", "--tf", "v2.15.0", "--device", "cpu")
    assert values(ran, "tensorflow") == ["1.8.0", "2.12.1", "2.13.1", "2.14.1", "2.15.0"]
    assert values(ran, "python") == ["3.6", "3.11", "3.11", "3.11", "3.11"]
    assert {cell["status"] for cell in ran.cells} == {"planned"}


def test_a_plan_downloads_no_package_and_gives_the_size(here):
    ran = here.tfmatrix("plan", "gemm_launch", "--tf", "2.15", "--json", env=empty_cache(here))
    assert ran.json["download_bytes"] > 200e6
    assert not (here.path / "cache/files").exists()


def test_a_combination_that_cannot_exist_is_a_skip_with_its_reason(here):
    axes = ["--tf", "2.15", "--python", "3.7,3.11", "--with", "numpy=1.26,1.19", "--device", "cpu"]
    ran = plan(here, "gemm_launch", *axes)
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


def summary(cell):
    settings = [value for key, value in cell["axes"].items() if key not in ("python", "device")]
    return " ".join([cell["scenario"], *settings])


@pytest.fixture
def matrix_file(here):
    here.write("lab/repro.py", "print('takes no parameter')")
    return here.write("lab/m.toml", MATRIX)


def test_a_matrix_file_with_exclude_and_include(here, matrix_file):
    cells = plan(here, matrix_file).cells
    assert [summary(cell) for cell in cells] == [
        "fit_hang 2.10.1 0 16 graph",
        "fit_hang 2.10.1 0 32 graph",
        "fit_hang 2.15.1 0 16 graph",
        "fit_hang 2.15.1 0 32 graph",
        "fit_hang 2.15.1 1 16 graph",
        "fit_hang 2.15.1 1 32 graph",
        "repro 2.10.1 0",
        "repro 2.15.1 0",
        "repro 2.15.1 1",
        "gemm_launch 1.13.2 0",
        "gemm_launch 1.13.2 1",
    ]
    assert len({cell["id"] for cell in cells}) == len(cells)


def test_flags_change_the_cells_of_a_matrix_file(here, matrix_file):
    other_version = plan(here, matrix_file, "--tf", "2.12.0")
    assert set(values(other_version, "tensorflow")) == {"2.12.0"}
    one_batch = plan(here, matrix_file, "--only", "batch=16")
    assert values(one_batch, "param.batch") == ["16"] * 3


def test_init_writes_a_file_that_plans_and_never_overwrites(here):
    assert here.tfmatrix("init").code == 0
    text = (here.path / "tfmatrix.toml").read_text()
    assert {cell["scenario"] for cell in plan(here).cells} == set(tomllib.loads(text)["scenarios"])
    here.write("tfmatrix.toml", "mine")
    assert here.tfmatrix("init").code == 2
    assert (here.path / "tfmatrix.toml").read_text() == "mine"


def test_the_quick_matrix(here):
    quick = plan(here, "--device", "cpu")
    assert len(quick.cells) == 15
    releases = set(values(quick, "tensorflow"))
    assert sorted(Version(release).major for release in releases) == [1, 2, 2]


def test_the_matrix_of_reported_faults(here):
    reported = plan(here, "reported")
    assert len({cell["scenario"] for cell in reported.cells}) == 6
    pairs = {(cell["axes"]["tensorflow"], cell["axes"].get("cuda")) for cell in reported.cells}
    assert {("1.12.3", "9.0"), ("1.13.2", "10.0"), ("1.14.0", "10.0"), ("1.8.0", "9.0"), ("2.1.4", "10.1")} <= pairs


@pytest.mark.parametrize(
    ("name", "stacks"),
    [
        ("reported_hang", {("2.1.0", "3.7")}),
        ("reported_starvation", {("1.13.1", "2.7")}),
        ("reported_silence", {("1.14.0", "2.7"), ("1.14.0", "3.5")}),
        ("reported_loss_jump", {("1.8.0", "3.6")}),
        ("reported_nan", {("1.12.0", "3.6"), ("1.13.1", "3.6")}),
    ],
)
def test_each_report_has_a_matrix_on_its_own_stack(here, name, stacks):
    cells = plan(here, name, "--device", "cpu").cells
    assert {(cell["axes"]["tensorflow"], cell["axes"]["python"]) for cell in cells} == stacks
    assert {cell["status"] for cell in cells} == {"planned"}


def test_an_old_python_is_planned_only_when_it_is_asked_for_or_needed(here):
    def stacks(*arguments):
        ran = plan(here, *arguments, "--device", "cpu")
        return [(cell["axes"]["tensorflow"], cell["axes"].get("python"), cell["status"]) for cell in ran.cells]

    (old,) = here.scripts(old="print 'hello'")
    assert stacks("gemm_launch", "--tf", "1.0") == [("1.0.1", "3.6", "planned")]
    assert stacks("gemm_launch", "--tf", "1.15", "--python", "2.7,3.5,3.7") == [
        ("1.15.0", "2.7", "planned"),
        ("1.15.4", "3.5", "planned"),
        ("1.15.5", "3.7", "planned"),
    ]
    assert stacks(old) == [("1.15.0", "2.7", "planned")]
    assert stacks(old, "--tf", "1.15.5,2.15") == [("1.15.5", "3.7", "planned"), ("2.15.1", "3.11", "planned")]
    named = plan(here, old, "--tf", "1.14", "--python", "3.7", "--device", "cpu").cell
    assert named["notes"] == ["old.py:1 is in Python 2's syntax, which Python 3.7 cannot read."]


def test_a_plan_says_which_cards_can_run_an_old_cuda(here):
    ran = here.tfmatrix("plan", "gemm_launch", "--tf", "1.0,1.4,1.7", "--device", "gpu", "--json")
    assert [(cell["axes"]["cuda"], cell["axes"]["cudnn"]) for cell in ran.cells] == [
        ("8.0", "5.1"),
        ("8.0", "6"),
        ("9.0", "7"),
    ]
    oldest, _, newest = (" ".join(cell["notes"]) for cell in ran.cells)
    assert "3.0 (Kepler, such as the GTX 680) to 6.1 (Pascal" in oldest
    assert "3.5 (Kepler, such as the K40) to 7.5 (Turing" in newest


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("fit_hang --tf 2.16.0", "--tf: tensorflow has no release 2.16.0. Did you mean 2.16.1?"),
        ("fit_hang --tf lastest", "Did you mean latest?"),
        ("fit_hnag", "Did you mean fit_hang?"),
        ("trian.py", "Did you mean train.py?"),
        ("fit_hang --python 3.4", "--image"),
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
    env = empty_cache(here) | {"DOCKER_HOST": f"unix://{here.path}/absent.sock"}
    ran = here.tfmatrix("run", *arguments.split(), env=env)
    assert ran.code == 2, ran.err
    assert ran.out == ""
    assert ran.err.count("\n") == 1, ran.err
    assert words in ran.err
    assert not (here.path / "cache/files").exists()
    assert not (here.path / "results").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('scenarios = ["fit_hang"]\nrepaet = 3', "m.toml:2: Unknown key repaet. Did you mean repeat?"),
        ('# The lab\nscenarios = ["fit_hagn"]', "m.toml:2: There is no script or bundled scenario fit_hagn"),
        ("", "nothing to run"),
    ],
)
def test_a_malformed_matrix_file_is_status_2_with_the_place_and_the_fix(here, text, words):
    ran = here.tfmatrix("run", here.write("m.toml", text))
    assert ran.code == 2, ran.err
    assert words in ran.err


def test_an_index_that_does_not_answer(here):
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        _, port = never_listening.getsockname()
        index = {"UV_DEFAULT_INDEX": f"http://127.0.0.1:{port}/simple"}
        ran = here.tfmatrix("plan", env=empty_cache(here) | index)
    assert ran.code == 2
    assert "Check the network" in ran.err
