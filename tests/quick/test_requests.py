"""From flags, or a Python caller's values, to a matrix."""

from pathlib import Path

import pytest

from support import SAMPLES
from tfmatrix import api
from tfmatrix.config.matrix_file import read_matrix
from tfmatrix.model.matrix import Matrix, Options
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.flags import AxisFlags, OptionFlags
from tfmatrix.workflows.overrides import Overrides, overridden
from tfmatrix.workflows.request import Request, open_request

BUNDLE = str(SAMPLES / "format-1.zip")


def with_options(**flags):
    return Overrides(option_flags=OptionFlags(**flags))


def test_a_repeated_flag_gives_one_axis_that_replaces_the_files():
    written = Matrix(axes={"tensorflow": ("1.14",), "device": ("cpu",)})
    flags = AxisFlags(tensorflow=("2.14,2.15", "2.15,2.16"), env=("A=1,2",))
    matrix = overridden(written, Overrides(axis_flags=flags))
    assert matrix.axes == {"tensorflow": ("2.14", "2.15", "2.16"), "device": ("cpu",), "env.A": ("1", "2")}
    assert matrix.places["tensorflow"] == "--tf"
    assert matrix.places["env.A"] == "--env"


def test_with_gives_an_axis_or_adds_a_requirement():
    written = Matrix(options=Options(requires=("six",)))
    flags = AxisFlags(with_=("numpy=1.24,1.26", "pandas", "six"))
    matrix = overridden(written, Overrides(axis_flags=flags))
    assert matrix.axes == {"numpy": ("1.24", "1.26")}
    assert matrix.options.requires == ("six", "pandas")


def test_only_the_flags_that_are_given_replace_the_files_options():
    written = Matrix(options=Options(repeat=3, stall=5, only=("a",)))
    matrix = overridden(written, with_options(stall=9.0, network=False, atol=0.0, allow=("nan,leak",)))
    assert matrix.options == Options(repeat=3, stall=9, only=("a",), network=False, atol=0, allow=("nan", "leak"))


def test_python_values_are_read_as_a_matrix_file_would_hold_them(tmp_path):
    axes = {"param": {"batch": range(1, 3)}, "env.A": "x,y", "tensorflow": "2.14,2.15"}
    matrix = overridden(Matrix(), Overrides(axes=axes, options={"project": tmp_path, "for": 5}))
    assert matrix.axes == {"param.batch": ("1", "2"), "env.A": ("x,y",), "tensorflow": ("2.14", "2.15")}
    assert matrix.options.project == str(tmp_path)
    assert matrix.options.for_seconds == 5


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (with_options(allow=("hang",)), "^--allow: hang is not a silent fault"),
        (with_options(fail_on=("lek",)), "^--fail-on: .* Did you mean leak"),
        (with_options(allow=("leak",), fail_on=("leak",)), "^leak is named by both"),
        (with_options(system_packages=("A!",)), "^--system-package: "),
        (Overrides(axis_flags=AxisFlags(param=("batch",))), "^--param: 'batch' has no value"),
        (Overrides(shard="0/2"), "^--shard: "),
        (Overrides(option_flags=OptionFlags(backend="docker"), slurm=True), "Use --backend apptainer"),
    ],
)
def test_a_mistake_is_reported_with_its_flag(overrides, message):
    with pytest.raises(UserError, match=message):
        overridden(Matrix(), overrides)


def test_a_bundle_is_a_strangers_code_and_stays_unpacked_while_its_request_is_open():
    with open_request(Request([BUNDLE])) as workload:
        assert workload.matrix.untrusted
        assert workload.matrix.options.backend == "auto"
        folder = Path(workload.scenarios["repro"].folder)
        assert (folder / "repro.py").is_file()
    assert not folder.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"axes": {"tensorflow": 2.10}}, "quotes"),
        ({"options": {"repeet": 2}}, "Did you mean repeat"),
    ],
)
def test_the_api_raises_on_wrong_input(arguments, message):
    with pytest.raises(api.UserError, match=message):
        api.plan("fit_hang", **arguments)


def test_a_bundle_is_the_only_target():
    with pytest.raises(api.UserError, match="cannot be combined"):
        api.plan(BUNDLE, "fit_hang")


def test_an_end_of_a_bisection_is_not_a_number():
    with pytest.raises(api.UserError, match="quotes"):
        api.bisect("fit_hang", good=2.10)


def test_a_vast_matrix_is_refused_without_being_expanded():
    axes = {f"env.V{number}": range(10) for number in range(30)}
    with pytest.raises(api.UserError, match=f"{10**30:,} cells.*100,000"):
        api.plan("gemm_launch", axes=axes)


@pytest.mark.parametrize("path", ["a\\u0000b", "~no-such-user/a", "a" * 300], ids=["nul", "user", "long"])
@pytest.mark.parametrize("key", ["scenarios", "data", "project", "requirements"])
def test_what_cannot_be_a_path_is_refused_with_its_line(here, key, path):
    here.write("m.toml", f'{key} = "{path}"')
    with pytest.raises(UserError, match=r"m\.toml:1: .* cannot be a path"):
        read_matrix(here.path / "m.toml")
