"""`reduce` on real TensorFlow. tests/long/test_reductions.py has the real bugs, buried in whole projects."""

import json
import signal
import subprocess
import textwrap
import zipfile

import numpy
import pytest

from support import OLD, finish, wait_until

ENDS = ("--good", "env.WIDTH=3", "--bad", "env.WIDTH=4")
PARTS = """
    import os

    import numpy as np
    import tensorflow as tf

    def load(path):
        return np.loadtxt(path, delimiter=",").astype("float32")

    def describe(rows):
        print("mean", rows.mean())

    def project(rows):
        return tf.matmul(rows, tf.ones((int(os.environ["WIDTH"]), 2)))
"""
TRAIN = """
    import sys

    import parts

    def main():
        rows = parts.load(sys.argv[1])
        parts.describe(rows)
        total = 0
        for epoch in range(3):
            total += epoch
            parts.project(rows)
        print(total)

    if __name__ == "__main__":
        main()
"""


def reduce(here, *arguments, **options):
    return here.run("--to", "repro.py", "--device", "cpu", *arguments, verb="reduce", tf=OLD, **options)


def write_the_project(here):
    here.write("rows.csv", "731.5,2,3\n4,5,6\n")
    here.scripts(parts=PARTS, train=TRAIN)


def test_a_project_becomes_one_file_that_needs_none_of_its_data(here, old_environment, tmp_path_factory):
    write_the_project(here)
    ran = reduce(here, "train.py", *ENDS, "--", "rows.csv")
    answer = ran.json
    source = (here.path / "repro.py").read_text()
    assert (ran.code, answer["outcome"], answer["stands_alone"]) == (0, "reduced", True)
    assert answer["lines_after"] == len(source.splitlines()) <= 8
    assert "731" not in source

    def plain(width):
        command = [f"{old_environment}/bin/python", here.path / "repro.py"]
        folder = tmp_path_factory.mktemp("empty")
        return subprocess.run(command, env={"WIDTH": width}, cwd=folder, capture_output=True, text=True)

    assert "Dimensions must be equal" in plain("4").stderr
    assert plain("3").returncode == 0
    tried = [line.split()[0] for line in (here.out / "candidates.txt").read_text().splitlines()]
    assert len(tried) == len(set(tried)) == answer["checks"]


@pytest.mark.slow
def test_real_values_lie_beside_the_script_and_stay_out_of_its_bundle(here):
    rows = [f"{number}.5" for number in range(64)]
    rows[41] = "17.0"
    here.write("rows.csv", "\n".join(rows))
    script = """
        import numpy as np
        import tensorflow as tf

        rows = np.loadtxt("rows.csv")
        tf.Session().run(tf.check_numerics(1 / (tf.constant(rows) % 1), "inverse"))
    """
    answer = reduce(here, *here.scripts(train=script)).json
    (kept,) = answer["files"]
    (value,) = numpy.load(here.path / kept)
    assert value % 1 == 0
    assert "your own values" in answer["text"]

    here.tfmatrix("bundle", answer["run"], "--out", "report.zip", "--no-check")
    assert not [name for name in zipfile.ZipFile(here.path / "report.zip").namelist() if name.endswith(".npy")]


@pytest.mark.parametrize("backend", ["local", pytest.param("docker", marks=pytest.mark.slow)], indirect=True)
def test_no_candidate_writes_outside_its_own_folder(here, backend, tmp_path_factory):
    precious = tmp_path_factory.mktemp("precious")
    (precious / "thesis.txt").write_text("years of work")
    script = f"""
        import shutil
        import tensorflow as tf

        folder = {str(precious)!r}
        folder = "scratch"
        shutil.rmtree(folder, ignore_errors=True)
        tf.reshape([len(folder)], [2])
    """
    answer = reduce(here, *here.scripts(train=script), backend=backend).json
    assert answer["outcome"] == "reduced"
    assert "1 elements" in answer["failure"]
    assert (precious / "thesis.txt").exists()


@pytest.mark.slow
def test_a_flaky_failure_is_kept_by_its_rate(here):
    script = """
        import os
        import tensorflow as tf

        print("unneeded")
        tf.reshape([1], [1 + os.urandom(1)[0] % 2])
    """
    answer = reduce(here, *here.scripts(train=script), "--repeat", 16).json
    assert answer["outcome"] == "reduced"
    assert "unneeded" not in (here.path / "repro.py").read_text()


@pytest.mark.slow
def test_an_interruption_leaves_the_best_so_far_and_resume_goes_on(here):
    write_the_project(here)
    flags = ["reduce", "train.py", *ENDS, "--tf", OLD, "--backend", "local", "--device", "cpu", "--json"]
    flags += ["--to", "repro.py", "--out", "run"]
    process = here.start(*flags, "--", "rows.csv")
    wait_until((here.path / "run/candidates.txt").exists)
    process.send_signal(signal.SIGINT)
    interrupted = finish(process)
    assert (interrupted.code, json.loads(interrupted.out)["outcome"]) == (130, "unconfirmed")
    assert "matmul" in (here.path / "repro.py").read_text()

    assert here.tfmatrix(*flags, "--resume", "--", "rows.csv").json["outcome"] == "reduced"


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("print('healthy')", "The script passes"),
        ("raise ValueError('my own check')", "Name an end that passes with --good"),
    ],
)
def test_what_cannot_be_reduced_says_why(here, script, words):
    ran = reduce(here, *here.scripts(train=script))
    assert ran.code == 3
    assert words in ran.json["text"]
    assert not (here.path / "repro.py").exists()


def test_an_existing_file_is_never_overwritten(here):
    here.scripts(train="print()", repro="mine = 1")
    ran = reduce(here, "train.py")
    assert ran.code == 2
    assert "would be overwritten" in ran.err


SCALED = """
    import os

    import numpy as np
    import tensorflow as tf

    class Scaled(tf.keras.layers.Layer):
        def call(self, x):
            return x * float(os.environ["WIDTH"])

    rows = np.arange(8.0).reshape(4, 2)
"""


def reduce_with_keras(here, ending, *flags):
    script = textwrap.dedent(SCALED) + textwrap.dedent(ending)
    ran = here.run(*here.scripts(train=script), *ENDS, "--to", "repro.py", "--device", "cpu", *flags, verb="reduce")
    assert ran.json["outcome"] == "reduced", ran.json["text"]
    return ran.json, (here.path / "repro.py").read_text()


def test_a_mismatch_keeps_its_cause_though_a_shorter_difference_is_at_hand(here):
    """The layer is on the last line, which is the first that a reduction tries to drop."""
    ending = """
        other = tf.keras.layers.ReLU()(rows * float(os.environ["WIDTH"]))
        print(other.numpy().sum())
        print(Scaled()(rows).numpy().sum())
    """
    answer, source = reduce_with_keras(here, ending, "--compare")
    assert answer["kind"] == "mismatch"
    assert "class Scaled" in source


@pytest.mark.slow
def test_a_scripts_own_reference_gives_way_to_the_good_ends_value(here):
    ending = """
        def by_hand(kernel):
            return 3 * (rows @ kernel)

        model = tf.keras.Sequential([tf.keras.layers.Dense(2, use_bias=False), Scaled()])
        gap = np.abs(model(rows).numpy() - by_hand(*model.get_weights())).max()
        assert gap < 1e-3, "the export is wrong"
    """
    answer, source = reduce_with_keras(here, ending)
    assert "by_hand" not in source
    assert "the value that the good end gives" in answer["text"]
    for width, expected in (("3", "pass"), ("4", "fail")):
        assert here.run("repro.py", "--env", f"WIDTH={width}", "--device", "cpu").cell["status"] == expected


@pytest.mark.parametrize(
    ("callback", "is_refused"),
    [("Callback()", False), ("LambdaCallback(on_train_begin=lambda logs: [][0])", True)],
)
def test_an_error_that_keras_has_filtered_is_still_a_librarys(here, callback, is_refused):
    script = f"""
        import numpy as np
        from tensorflow import keras

        model = keras.Sequential([keras.layers.Dense(3)])
        model.compile(loss="sparse_categorical_crossentropy")
        model.fit(np.ones((2, 2)), np.array([1, 3]), callbacks=[keras.callbacks.{callback}])
    """
    ran = here.run(*here.scripts(train=script), "--device", "cpu", "--budget", "0.01", verb="reduce")
    assert ("The script raises this" in ran.json["text"]) == is_refused


def test_ends_that_are_the_wrong_way_round_are_named(here):
    write_the_project(here)
    ran = reduce(here, "train.py", "--good", "env.WIDTH=4", "--bad", "env.WIDTH=3", "--", "rows.csv")
    assert "the wrong way round" in ran.json["text"]
