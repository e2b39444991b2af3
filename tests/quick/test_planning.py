"""Planning against a small index on loopback, which lists invented files."""

import dataclasses
import functools
import http.server
import textwrap
import threading

import pytest

from tfmatrix.config.matrix_file import read_matrix
from tfmatrix.model.identity import lasting_axes
from tfmatrix.model.plan import Card, Host
from tfmatrix.model.selectors import selects
from tfmatrix.plan.planner import make_plan
from tfmatrix.plan.shards import inseparable, parse_shard, shard_of
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.util.errors import UserError

PYTHONS_OF_EACH_RELEASE = {
    "tensorflow": {"2.10.1": ["39", "310"], "2.15.0": ["310", "311"], "2.15.1": ["310", "311"], "2.16.1": ["311"]},
    "tf-nightly": {"2.17.0.dev20240301": ["311"], "2.17.0.dev20240305": ["311"]},
    "numpy": {"1.21.6": ["39", "310"], "1.26.4": ["310", "311"]},
    "nvidia-cudnn-cu12": {"8.9.7.29": ["311"]},
    "torch": {"2.2.0": ["311"]},
}
NO_CARDS = Host(no_gpu_because="it has no driver.")
ONE_CARD = Host(driver="550.54", cards=(Card(0, "GPU-0", "NVIDIA A100", "8.0", 40 * 2**30),))


def write_page(folder, project, releases):
    links = []
    for version, pythons in releases.items():
        for python in pythons:
            wheel = f"{project.replace('-', '_')}-{version}-cp{python}-cp{python}-manylinux2014_x86_64.whl"
            links.append(f'<a href="{wheel}" data-upload-time="2024-03-05T00:00:00Z">{wheel}</a>')
    (folder / project).mkdir()
    (folder / project / "index.html").write_text("\n".join(links))


@pytest.fixture(scope="module")
def small_index(tmp_path_factory):
    pages = tmp_path_factory.mktemp("pages")
    for project, releases in PYTHONS_OF_EACH_RELEASE.items():
        write_page(pages, project, releases)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=pages)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with pytest.MonkeyPatch.context() as patch:
            for variable in ("UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL"):
                patch.setenv(variable, f"http://127.0.0.1:{server.server_port}")
            index = Index(Context(tmp_path_factory.mktemp("cache")))
        yield index
        server.shutdown()


@pytest.fixture
def plan_of(here, small_index):
    def plan(text, scenarios='"gemm_launch"', host=NO_CARDS, **changes):
        name = here.write("m.toml", f"scenarios = [{scenarios}]\n{textwrap.dedent(text)}")
        matrix = dataclasses.replace(read_matrix(here.path / name), **changes)
        return make_plan(matrix, small_index, host)

    return plan


def values(plan, key):
    return [cell.axes.get(key) for cell in plan.cells]


def only_environment(plan):
    (spec,) = plan.environments.values()
    return spec


def test_a_range_gives_the_newest_patch_of_each_minor_with_its_newest_python(plan_of):
    plan = plan_of('axes.tf = "2.10..2.15"')
    assert values(plan, "tensorflow") == ["2.10.1", "2.15.1"]
    assert values(plan, "python") == ["3.10", "3.11"]


@pytest.mark.parametrize(
    ("freeze", "tensorflow", "notes"),
    [
        ("tensorflow==2.15.0", "2.15.0", ()),
        ("TensorFlow==2.15", "2.15.0", ()),
        ("tensorflow>=2.10,<2.16", "2.15.1", ()),
        ("tensorflow", "2.16.1", ()),
        ("dependencies: [python=3.9, tensorflow]", "2.10.1", ()),
        ("tensorflow==2.10.1\ntensorflow-macos==2.15.0; sys_platform == 'darwin'", "2.10.1", ()),
        ("tensorflow-macos==2.15.0", "2.15.0", ("tensorflow-macos==2.15.0 is taken as TensorFlow 2.15.0.",)),
    ],
)
def test_the_tensorflow_of_the_requirements_is_the_default(here, plan_of, freeze, tensorflow, notes):
    here.write("freeze.txt", freeze)
    (cell,) = plan_of('requirements = ["freeze.txt"]').cells
    assert (cell.axes["tensorflow"], cell.notes) == (tensorflow, notes)


def test_a_tensorflow_that_the_index_lacks_is_not_replaced_in_silence(here, plan_of):
    here.write("freeze.txt", "tensorflow==2.3.9")
    with pytest.raises(UserError, match=r"tensorflow==2.3.9.*--tf"):
        plan_of('requirements = ["freeze.txt"]')


def test_the_python_of_the_requirements_gives_way_only_where_it_must(here, plan_of):
    here.write("environment.yml", "dependencies: [python=3.10, tensorflow=2.15.1]")
    plan = plan_of('requirements = ["environment.yml"]\naxes.tf = ["2.15", "2.16"]')
    assert values(plan, "python") == ["3.10", "3.11"]
    assert [len(cell.notes) for cell in plan.cells] == [0, 2]


def test_the_cuda_of_the_requirements_applies_to_gpu_cells_and_asks_for_none(here, plan_of):
    here.write("environment.yml", "dependencies: [cudatoolkit=11.8, cudnn=8.4, tensorflow=2.10.1]")
    (on_the_cpu,) = plan_of('requirements = ["environment.yml"]').cells
    assert on_the_cpu.axes["device"] == "cpu"
    assert len(on_the_cpu.notes) == 2
    text = 'requirements = ["environment.yml"]\naxes.device = "gpu"\naxes.tf = ["2.10", "2.16"]'
    plan = plan_of(text, host=ONE_CARD)
    assert (values(plan, "cuda"), values(plan, "cudnn")) == (["11.8", "12.3"], ["8.4", "8.9"])


def test_a_cell_remembers_the_words_that_it_follows(plan_of):
    (cell,) = plan_of('axes.tf = ["latest", "2.16"]').cells
    assert cell.asked == {"tensorflow": "latest"}
    assert lasting_axes(cell.axes, cell.follows) == {"tensorflow": "latest", "device": "cpu"}


def test_a_dated_nightly_is_the_newest_up_to_that_day(plan_of):
    plan = plan_of('axes.tf = ["nightly:2024-03-04", "nightly"]')
    assert values(plan, "tensorflow") == ["2.17.0.dev20240301", "2.17.0.dev20240305"]


def test_a_pinned_package_chooses_the_python_or_skips_the_cell(plan_of):
    possible, impossible = plan_of("[axes]\ntf = [2.15, 2.16]\nwith.numpy = 1.21").cells
    assert possible.axes["python"] == "3.10"
    assert impossible.skip.kind == "incompatible"
    assert impossible.skip.reason == "numpy==1.21.6 has no wheel for Python 3.11."


def test_an_axis_overrides_other_requirements_of_its_package(plan_of, here):
    here.write("needs.txt", "numpy<1\nsix")
    spec = only_environment(plan_of('requirements = "needs.txt"\nrequires = "numpy<1.22"\naxes.with.numpy = 1.26'))
    assert spec.forced == ("numpy==1.26.4",)
    assert spec.loose == ("six",)


def test_a_projects_constraints_reach_its_environments(plan_of, here):
    here.write("limits.txt", "h5py<3")
    here.write("needs.txt", "-c limits.txt")
    assert only_environment(plan_of('requirements = "needs.txt"')).constraints == ("h5py<3",)


@pytest.mark.parametrize(("backend", "wheels_only"), [("auto", True), ("docker", True), ("local", False)])
def test_a_strangers_requirements_are_wheels_unless_the_host_is_chosen(plan_of, backend, wheels_only):
    plan = plan_of(f'backend = "{backend}"\nrequires = "numpy"', untrusted=True)
    assert only_environment(plan).wheels_only == wheels_only


def test_a_host_with_a_card_gets_both_devices_and_the_cuda_of_the_wheel(plan_of):
    plan = plan_of("axes.tf = 2.15", host=ONE_CARD)
    assert values(plan, "gpu") == [None, "NVIDIA A100"]
    assert values(plan, "cuda") == [None, "12.2"]
    assert len(plan.environments) == 2


def test_naming_cuda_without_a_card_gives_a_skip(plan_of):
    plan = plan_of("[axes]\ntf = 2.15\ncuda = 12.2")
    assert plan.cells[0].skip == NO_CARDS.no_gpu
    assert plan.environments == {}


def test_another_backend_is_installed_where_keras_3_is(plan_of):
    plan = plan_of('[axes]\ntf = [2.15, 2.16]\nenv.KERAS_BACKEND = "torch"')
    assert "needs Keras 3" in plan.cells[0].skip.reason
    assert only_environment(plan).forced == ("torch",)


def test_exclude_removes_cells_and_include_adds_them(plan_of):
    text = """
        [axes]
        tf = [2.10, 2.15]
        env.A = [0, 1]

        [[exclude]]
        tf = 2.10
        env.A = 1

        [[include]]
        scenario = "fit_hang"
        tf = 2.16
        env.A = 2
    """
    cells = plan_of(text).cells
    assert [f"{cell.scenario} {cell.axes['tensorflow']} {cell.variables['A']}" for cell in cells] == [
        "gemm_launch 2.10.1 0",
        "gemm_launch 2.15.1 0",
        "gemm_launch 2.15.1 1",
        "fit_hang 2.16.1 2",
    ]


def test_a_parameter_goes_to_the_scenarios_that_declare_or_mention_it(plan_of, here):
    here.scripts(mentions="parser.add_argument('--batch')", silent="")
    plan = plan_of("axes.param.batch = 16", scenarios='"fit_hang", "gemm_launch", "mentions.py", "silent.py"')
    assert {cell.scenario: cell.parameters for cell in plan.cells} == {
        "fit_hang": {"batch": "16", "mode": "graph"},
        "gemm_launch": {},
        "mentions": {"batch": "16"},
        "silent": {},
    }


@pytest.mark.parametrize(
    ("pattern", "count"), [("tf=2.15", 2), ("A=1", 2), ("scenario=gemm*", 4), ("tf2.10.1-cpu-0", 1)]
)
def test_only(plan_of, pattern, count):
    plan = plan_of(f'only = "{pattern}"\n[axes]\ntf = [2.10, 2.15]\nenv.A = [0, 1]')
    assert len(plan.cells) == count


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[axes]\ntensorflow = "2.16.0"', "m.toml:3: tensorflow has no release 2.16.0. Did you mean 2.16.1?"),
        ('axes.tf = "nightly:2020-01-01"', "The index keeps them from 2024-03-01."),
        ('axes.python = "3.11.2"', "Write 3.11."),
        ("axes.param.btach = 1", "Did you mean batch?"),
        ("axes.param.batch = 0", "Give a whole number above 0."),
        ('requires = "numpy>9"', "The newest is 1.26.4."),
        ('[axes]\nimage = "mine"\npython = 3.11', "python cannot apply"),
        ('reference = "2.10"', "none of this run's cells"),
        ('[[exclude]]\ndevice = "cpu"', "leaves no cells"),
        pytest.param("".join(f"axes.env.V{n} = [0, 1]\n" for n in range(60)), "limit is 100,000", id="vast"),
    ],
)
def test_a_matrix_that_cannot_be_planned_says_why(plan_of, text, words):
    with pytest.raises(UserError) as refusal:
        plan_of(text, scenarios='"fit_hang"')
    assert words in str(refusal.value)


def test_shards_keep_each_environment_whole_while_they_can(plan_of):
    plan = plan_of("[axes]\ntf = [2.10, 2.15]\nenv.A = [0, 1]")
    first = shard_of(plan, 1, 2)
    second = shard_of(plan, 2, 2)
    assert values(first, "tensorflow") == ["2.10.1", "2.10.1"]
    assert values(second, "tensorflow") == ["2.15.1", "2.15.1"]
    assert first.shard.whole == second.shard.whole
    assert [len(shard_of(plan, number, 4).cells) for number in (1, 2, 3, 4)] == [1, 1, 1, 1]


def test_cells_that_are_compared_stay_together(plan_of):
    plan = plan_of("compare = true\n[axes]\ntf = [2.10, 2.15]\nparam.batch = [8, 16]", scenarios='"fit_hang"')
    batches = [[cell.parameters["batch"] for cell in group] for group in inseparable(plan)]
    assert batches == [["8", "8"], ["16", "16"]]
    with pytest.raises(UserError, match="at most 2, not 3"):
        shard_of(plan, 1, 3)


@pytest.mark.parametrize("text", ["0/2", "3/2", "2"])
def test_what_is_not_a_shard(text):
    with pytest.raises(UserError, match="is not a shard"):
        parse_shard(text)


@pytest.mark.parametrize(
    ("where", "is_selected"),
    [
        ({"tensorflow": ("2.14..2.16",)}, True),
        ({"tensorflow": ("latest",)}, True),
        ({"tensorflow": ("2.1",)}, False),
        ({"tensorflow": ("2.15",), "gpu": ("v100",)}, False),
        ({"gpu": ("v100", "a100")}, True),
        ({"ml_dtypes": ("0.2",)}, True),
        ({"scenario": ("./checks/ops.py",)}, True),
        ({"cuda": ("12.2",)}, False),
    ],
)
def test_selecting_a_cell_by_its_axes(where, is_selected):
    axes = {"tensorflow": "2.15.1", "gpu": "NVIDIA A100", "ml-dtypes": "0.2.0"}
    assert selects(where, "ops::test_add", axes, {"tensorflow": "latest"}) == is_selected
