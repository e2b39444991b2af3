"""Real bugs, each buried in a training project of 300 lines. A model wrote those without sight of `reduce`."""

import json
import shutil
import subprocess

import pytest

from support import ROOT, Folder

BURIED = ROOT / "tests/corpus/buried"
MOST_LINES = 25
HANG_SECONDS = 40
OLD_PAIR = ("--python", "3.8", "--bad", "2.5.3", "--good", "2.6.0")
CASES = {
    "nested_function_hang": (OLD_PAIR, "hang"),
    "empty_batch_crash": (OLD_PAIR, "crash"),
    "class_weight_error": (("--bad", "2.6.0", "python=3.8", "--good", "2.1.0", "python=3.7"), "exception"),
    "repeat_stops_early": (("--bad", "2.1.0", "python=3.7", "--good", "2.6.0", "python=3.8"), "exception"),
    "saved_model_reload": (
        ("--tf", "2.1.0", "--python", "3.7", "--bad", "h5py=3.1.0", "--good", "h5py=2.10.0"),
        "exception",
    ),
    "gated_unit_wrong": (("--env", "TF_ENABLE_ONEDNN_OPTS=1", "--bad", "2.13.1", "--good", "2.15.1"), "exception"),
    "forked_pool_hang": (
        ("--tf", "2.15.1", "--bad", "env.TF_NUM_INTRAOP_THREADS=2", "--good", "env.TF_NUM_INTRAOP_THREADS=1"),
        "hang",
    ),
    "plain_import": (
        ("--tf", "2.8.0", "--python", "3.8", "--bad", "protobuf=4.21.1", "--good", "protobuf=3.20.3"),
        "import",
    ),
}
STATUSES = {"hang": 124, "crash": 136, "exception": 1, "import": 1}


def plain_python(folder, axes):
    """The exit status of the reduced script, with nothing of tfmatrix in its process."""
    flags = ["--tf", axes["tensorflow"], "--python", axes["python"], "--device", "cpu", "--backend", "local"]
    flags += [f"--with={name}=={axes[name]}" for name in ("h5py", "protobuf") if name in axes]
    (environment,) = folder.tfmatrix("build", *flags, "--json").json["environments"]
    variables = {key.removeprefix("env."): value for key, value in axes.items() if key.startswith("env.")}
    command = f"timeout {HANG_SECONDS} {environment['location']}/bin/python repro.py; exit $?"
    return subprocess.run(command, shell=True, cwd=folder.path, env=variables).returncode


@pytest.mark.parametrize("name", CASES)
def test_a_buried_bug_comes_back_as_one_short_file(here, name, tmp_path_factory):
    ends, kind = CASES[name]
    shutil.copytree(BURIED / name, here.path, dirs_exist_ok=True)
    empty = Folder(tmp_path_factory.mktemp("empty"))
    flags = ["--device", "cpu", "--stall", 15, "--to", empty.path / "repro.py"]
    ran = here.run("train.py", *ends, *flags, verb="reduce", tf=None)
    print(ran.err)
    answer = ran.json
    print(answer["text"])
    assert (answer["outcome"], answer["kind"], answer["files"]) == ("reduced", kind, [])
    assert answer["lines_before"] >= 300
    assert answer["lines_after"] <= MOST_LINES

    cells = json.loads((here.path / answer["run"] / "grid.json").read_text())["cells"]
    assert len(cells) == 2
    for cell in cells:
        assert plain_python(empty, cell["axes"]) == (0 if cell["status"] == "pass" else STATUSES[kind])
