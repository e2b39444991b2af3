"""Matrix files, axes and options, from their text to a `Matrix`."""

import textwrap
from pathlib import PurePosixPath

import pytest

from tfmatrix.backends import table as backend_table
from tfmatrix.config.axes import parse_assignment, parse_settings, parse_with
from tfmatrix.config.cluster import host_for
from tfmatrix.config.matrix_file import read_matrix
from tfmatrix.config.overrides import with_axes
from tfmatrix.config.targets import matrix_for
from tfmatrix.model.matrix import Known, Matrix, Options, Slurm
from tfmatrix.model.mounts import parse_mount
from tfmatrix.util.errors import UserError


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, encoding="utf-8"):
        path = tmp_path / "m.toml"
        path.write_bytes(textwrap.dedent(text).encode(encoding))
        return read_matrix(path)

    return write_and_read


LAB = """\
    scenarios = ["fit_hang"]
    for = 1.5
    system-packages = "g++, libgl1"

    [axes]
    tf = [2.10, "2.15, Latest"]
    with.numpy = 1.26
    env.FLAGS = ["a,b", true]

    [[exclude]]
    numpy = 1.26

    [[known]]
    scenario = "fit_*"
    kind = "hang"
    reason = "Reported upstream."
"""


def test_axes_keep_their_digits_and_only_versions_are_split_at_commas(read):
    assert read(LAB).axes == {
        "tensorflow": ("2.10", "2.15", "latest"),
        "numpy": ("1.26",),
        "env.FLAGS": ("a,b", "true"),
    }


def test_options_entries_and_places_are_read(read, tmp_path):
    matrix = read(LAB)
    assert matrix.name == "m"
    assert matrix.options == Options(for_seconds=1.5, system_packages=("g++", "libgl1"))
    assert matrix.exclude == ({"numpy": ("1.26",)},)
    assert matrix.known == (Known({"scenario": ("fit_*",)}, ("hang",), "Reported upstream."),)
    assert matrix.places["numpy"] == f"{tmp_path}/m.toml:7"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_gives_the_same_matrix(read, encoding):
    from_windows = textwrap.dedent(LAB).replace("\n", "\r\n")
    assert read(from_windows, encoding) == read(LAB)


def test_paths_start_from_the_folder_of_the_file(read, tmp_path):
    (tmp_path / "train.py").touch()
    matrix = read('scenarios = ["train.py", "fit_hang"]\nproject = "."')
    assert matrix.scenarios == (str(tmp_path / "train.py"), "fit_hang")
    assert matrix.options.project == str(tmp_path)


@pytest.mark.parametrize("backend", backend_table.choices())
def test_each_backend_of_the_table_is_allowed(read, backend):
    assert read(f'backend = "{backend}"').options.backend == backend


def test_another_backend_is_refused_with_the_choices(read):
    with pytest.raises(UserError) as refusal:
        read('backend = "abacus"')
    assert refusal.value.problem.endswith("m.toml:1: backend = 'abacus' is not allowed: Invalid enum value 'abacus'.")
    assert refusal.value.fix == f"Choose from: {', '.join(backend_table.choices())}."


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\nrepaet = 3", "m.toml:2: Unknown key repaet. Did you mean repeat?"),
        ("\nrepeat = 0", "m.toml:2: repeat = 0 is not allowed"),
        ('tf = "2.15"', "m.toml:1: tf is an axis. Move it under [axes]."),
        ('fail_on = "slwo"', "Did you mean slow?"),
        ('memory = "1K"', "too little memory"),
        ('fail_if = "("', "not a regular expression"),
        ('module = "a/b.py"', "not a module's name"),
        ("format = 2", "Upgrade tfmatrix"),
        ('[axes]\n\ntensorflw = "2.15"', "m.toml:3: Unknown axis tensorflw. Did you mean tensorflow?"),
        ("[axes]\ntensorflow = 2.15.0", "m.toml:2: This is not valid TOML"),
        ("[axes]\nrepeat = 2", "Move it above [axes]"),
        ("[axes]\npython = []", "python has no values"),
        ("[axes]\nenv.CUDA_VISIBLE_DEVICES = 0", "Use --device and --gpus instead."),
        ('[[known]]\nkind = "hung"', "m.toml:2: hung is not a kind of failure. Did you mean hang?"),
        ('[exclude]\ndevice = "gpu"', "Start each with [[exclude]]."),
        ('[slurm]\npartition = "a b"', "m.toml:2: partition = 'a b' is not allowed."),
        ('[slurm]\ngpus = "abacus"', "The compute capability of abacus is not known."),
    ],
)
def test_a_mistake_gives_the_place_and_the_fix(read, text, words):
    with pytest.raises(UserError) as refusal:
        read(text)
    assert words in str(refusal.value)


def test_a_slurm_table_takes_numbers_as_text_and_knows_common_cards(read):
    slurm = read('[slurm]\ntime = 90\ngpu-partition = "big"\ngpus = ["a100"]').slurm
    assert slurm == Slurm(time="90", gpu_partition="big", gpus={"a100": "8.0"})


def test_a_cluster_has_the_declared_cards_that_gpus_chooses():
    slurm = Slurm(gpus={"a100": "8.0", "v100": "7.0"})
    matrix = Matrix(submit=True, slurm=slurm, options=Options(gpus=("v100",)))
    (card,) = host_for(matrix).cards
    assert card.model == "v100"
    assert card.capability == "7.0"


def test_with_is_an_axis_only_when_it_has_a_single_equals_sign():
    assert parse_with("numpy=1.26, 2.0") == ({"numpy": ("1.26", "2.0")}, ())
    assert parse_with("numpy == 1.26") == ({}, ("numpy==1.26",))


def test_an_assignment_keeps_empty_values_and_escaped_commas():
    assert parse_assignment("param", r"--layers=1\,2,") == {"param.layers": ("1,2", "")}


def test_a_bare_setting_is_a_version_of_tensorflow():
    assert parse_settings(["2.15", "numpy==1.26"]) == {"tensorflow": "2.15", "numpy": "1.26"}


def test_scripts_beside_a_matrix_file_replace_its_scenarios(read, tmp_path):
    read('module = "a"\n[[include]]\nscenario = "fit_hang"\n[[include]]\ntf = 2.15')
    matrix = matrix_for([str(tmp_path / "m.toml"), "train.py"])
    assert matrix.scenarios == ("train.py",)
    assert matrix.include == ({"tensorflow": ("2.15",)},)
    assert matrix.options.module is None


def test_an_image_replaces_the_axes_of_a_build_and_the_includes_of_another_tensorflow():
    axes = {"tensorflow": ("2.15",), "numpy": ("1.26",), "env.A": ("1",)}
    matrix = Matrix(axes=axes, include=({"tensorflow": ("1.14",)}, {"env.A": ("2",)}))
    changed = with_axes(matrix, {"image": ("mine",)}, {})
    assert changed.axes == {"env.A": ("1",), "image": ("mine",)}
    assert changed.include == ({"env.A": ("2",), "image": ("mine",)},)


def test_a_matrix_of_includes_alone_gains_no_cells_from_a_flag():
    matrix = Matrix(include=({"tensorflow": ("1.14",)},))
    changed = with_axes(matrix, {"device": ("cpu",)}, {})
    assert changed.axes == {}
    assert changed.include == ({"tensorflow": ("1.14",), "device": ("cpu",)},)


@pytest.mark.parametrize(
    ("text", "target", "writable"),
    [
        ("disk/images", "disk/images", False),
        ("disk/images:rw", "disk/images", True),
        ("disk/images:/data:ro", "/data", False),
        ("disk/../disk/images", "images", False),
    ],
)
def test_a_mount(tmp_path, text, target, writable):
    (tmp_path / "disk/images").mkdir(parents=True)
    mount = parse_mount(text, tmp_path)
    assert mount.source == tmp_path / "disk/images"
    assert mount.target == PurePosixPath(target)
    assert mount.writable == writable
    assert parse_mount(str(mount)) == mount
