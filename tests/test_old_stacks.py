"""TensorFlow before 1.8, and Python 2.7 and 3.5."""

import json
import shutil
import zipfile

import pytest

from support import OLD, SAMPLES, lacking, verdict

CPU = ["--device", "cpu"]
FIRST = "1.0.0"
SESSION = (SAMPLES / "small_session.py").read_text()
KERAS = (SAMPLES / "standalone_keras.py").read_text()
WITH_A_COUNTER = SESSION.replace("minimize(loss)", "minimize(loss, tf.Variable(0, trainable=False))")
FAULTY = {
    "hangs": """
        import tensorflow as tf
        queue = tf.FIFOQueue(1, tf.float32)
        with tf.Session() as session:
            session.run(queue.dequeue())
    """,
    "polls": """
        import os, time
        while not os.path.exists("never"):
            time.sleep(0.1)
    """,
    "crashes": "import ctypes; ctypes.string_at(0)",
    "raises": """
        # coding: utf-8
        def fail():
            raise KeyError(u"é")
        fail()
    """,
    "lacks_a_package": "import absent.inner",
    "lacks_a_part": "import tensorflow.absent",
    "blows_up": SESSION.replace("(0.1)", "(1e20)"),
    "learns_nothing": WITH_A_COUNTER.replace("(0.1)", "(0.0)"),
    "loses_a_worker": """
        import multiprocessing, tensorflow as tf
        worker = multiprocessing.Process(target=lambda: tf.constant(object()))
        worker.start()
        worker.join()
    """,
}
HEALTHY = {
    "trains": SESSION,
    "counts_its_steps": WITH_A_COUNTER,
    "prints_in_chinese": "# coding: utf-8\nprint(u'损失')",
    "counts_slowly": """
        import time
        class Counter:
            count = 0
        counter = Counter()
        while counter.count < 40:
            counter.count += 1
            time.sleep(0.25)
    """,
    "sees_its_own_python": """
        import io, sys, time
        is_python_2 = sys.version_info[0] == 2
        assert hasattr(time, "perf_counter") != is_python_2
        assert (1 / 2 == 0) == is_python_2
        assert (open is io.open) != is_python_2
        assert type(sys.argv[0]) is str and type(__file__) is str
    """,
    "uses_a_pool": """
        import multiprocessing, time
        assert multiprocessing.Pool(1).map(time.sleep, [0.5] * 20, 1) == [None] * 20
    """,
}


def notes_of_trouble(cell):
    return [note for note in cell["notes"] if "cannot watch" in note]


@pytest.mark.parametrize("python", ["2.7", "3.5"])
def test_cells_on_an_old_python_are_watched(here, python):
    scripts = here.scripts(**FAULTY, **HEALTHY)
    ran = here.run(*scripts, *CPU, "--python", python, "--stall", 5, "--jobs", 4, tf=FIRST)
    assert ran.verdicts == dict.fromkeys(HEALTHY, "pass") | {
        "hangs": "hang",
        "polls": "hang",
        "crashes": "crash",
        "raises": "exception",
        "lacks_a_package": "error missing-module",
        "lacks_a_part": "exception",
        "blows_up": "nan",
        "learns_nothing": "untrained",
        "loses_a_worker": "exception",
    }, ran.err
    assert [ran.of(name)["where"] for name in ("hangs", "raises")] == ["hangs.py:4", "raises.py:3"]
    assert "polling" in ran.of("polls")["message"]
    assert "--with absent;" in ran.of("lacks_a_package")["message"]
    assert "30 training steps and 30 losses" in ran.of("trains")["basis"]
    assert [note for cell in ran.cells for note in notes_of_trouble(cell)] == []
    assert "tfmatrix_" not in here.log(ran.of("raises"))
    assert here.log(ran.of("counts_slowly")) == ""
    says_what_is_unwatched = any("a crash has no stack" in note for note in ran.of("trains")["notes"])
    assert says_what_is_unwatched == (python == "2.7")


def test_every_module_of_the_probe_imports_on_python_2(here):
    imports_them = """
        import pkgutil, tfmatrix_probe
        names = [name for _, name, _ in pkgutil.walk_packages(tfmatrix_probe.__path__, "tfmatrix_probe.")]
        for name in names:
            compile(open(pkgutil.get_loader(name).get_filename()).read(), name, "exec")
            if not name.endswith((".warm", ".suite", ".notebook")):
                __import__(name)
        assert len(names) > 40
    """
    ran = here.run(*here.scripts(a=imports_them), *CPU, "--python", "2.7", tf=FIRST)
    assert verdict(ran.cell) == "pass", here.log(ran.cell)


def test_a_script_in_python_2s_syntax_runs_with_its_modules_and_reruns_from_a_bundle(here, engine):
    here.write("helper.py", "def speak():\n    print 'from the helper'\n")
    script = (
        "# coding: utf-8\nfrom helper import (\n    speak)\nimport tensorflow\nspeak()\nraise ValueError, 'as reported'"
    )
    ran = here.run(*here.scripts(a=script), *CPU, tf=FIRST)
    assert (verdict(ran.cell), ran.cell["axes"]["python"]) == ("exception", "2.7")
    assert "a.py:6 is in Python 2's syntax, so it is planned on Python 2.7." in ran.cell["notes"]
    assert here.tfmatrix("bundle", here.out, "--no-check", "--out", "theirs.zip").code == 0
    assert b"\n# coding: utf-8\n# " in zipfile.ZipFile(here.path / "theirs.zip").read("issue.md")
    (here.path / "helper.py").unlink()
    again = here.tfmatrix("rerun", "theirs.zip", "--json")
    assert (again.cell["backend"], again.cell["signature"]) == ("docker", ran.cell["signature"]), again.err


@pytest.mark.slow
@pytest.mark.parametrize("python", ["2.7", "3.5"])
@pytest.mark.parametrize("lab", ["docker", "podman", "apptainer"], indirect=True)
def test_an_old_python_is_watched_in_each_container(lab, python):
    scripts = lab.scripts(trains=SESSION, hangs=FAULTY["hangs"])
    ran = lab.run(*scripts, *CPU, "--python", python, "--stall", 5, tf=FIRST, backend=lab.backend)
    assert ran.verdicts == {"trains": "pass", "hangs": "hang"}, ran.err
    assert ran.of("hangs")["where"] == "hangs.py:4"


@pytest.mark.parametrize(("tf", "as_of", "keras"), [(FIRST, "release", "1.2.2"), (OLD, "2021-01-01", "2.3.1")])
def test_standalone_keras_suits_its_tensorflow_and_is_watched(here, tf, as_of, keras):
    scripts = here.scripts(fits=KERAS, blows_up=KERAS.replace("(axis=1)", "(axis=1) * 1e30"))
    ran = here.run(*scripts, *CPU, "--python", "2.7", "--with", "keras", "--as-of", as_of, tf=tf)
    assert ran.verdicts == {"fits": "pass", "blows_up": "nan"}, ran.err
    assert "16 training steps and 16 losses" in ran.of("fits")["basis"]
    assert notes_of_trouble(ran.of("fits")) == []
    (lock,) = here.out.glob("environments/*/lock.json")
    assert {each["name"]: each["version"] for each in json.loads(lock.read_text())["packages"]}["keras"] == keras


def test_an_unseeded_model_computes_the_same_on_python_2_and_3(here):
    script = KERAS.replace("import keras", "from tensorflow import keras").replace("RandomState(0).", "")
    ran = here.run(*here.scripts(a=script), *CPU, "--python", "2.7,3.7", "--compare", tf=OLD)
    assert list(map(verdict, ran.cells)) == ["pass", "pass"], [cell["message"] for cell in ran.cells]
    assert [note for cell in ran.cells for note in notes_of_trouble(cell)] == []


def test_a_bisection_crosses_from_python_2_to_3(here):
    script = here.scripts(a="import tensorflow\nassert 1 / 2 == 0")
    answer = here.run(*script, *CPU, "--good", "python=2.7", "--bad", "python=3.6", verb="bisect", tf=FIRST).json
    assert (answer["good"], answer["bad"]) == ("2.7", "3.5")


def test_a_local_package_and_an_extra_are_locked_for_python_2(here):
    here.write(
        "kit/setup.py",
        "import setuptools\nsetuptools.setup(name='kit', version='1.2', py_modules=['kit'], extras_require={'colour': ['termcolor']})",
    )
    here.write("kit/kit.py", "print 'imported'")
    flags = [*here.scripts(a="import kit, termcolor; assert 'site-packages' in kit.__file__"), *CPU, "--python", "2.7"]
    assert verdict(here.run(*flags, "-r", here.write("local.txt", "./kit[colour]"), tf=FIRST).cell) == "pass"
    from_git = here.run(*flags, "--with", "kit @ git+file:///nowhere/kit", tf=FIRST)
    assert verdict(from_git.cell) == "error lock"
    assert "Download or clone it" in from_git.cell["message"]


CUSTOM_OP = """
    #include "tensorflow/core/framework/op_kernel.h"
    using namespace tensorflow;
    REGISTER_OP("Seven").Output("seven: int32");
    struct Seven : OpKernel {
      explicit Seven(OpKernelConstruction* context) : OpKernel(context) {}
      void Compute(OpKernelContext* context) override {
        Tensor* seven;
        OP_REQUIRES_OK(context, context->allocate_output(0, TensorShape({}), &seven));
        seven->scalar<int>()() = 7;
      }
    };
    REGISTER_KERNEL_BUILDER(Name("Seven").Device(DEVICE_CPU), Seven);
"""


@pytest.mark.slow
@pytest.mark.parametrize("tf", [FIRST, "1.4.0", OLD])
def test_an_old_makefile_builds_its_op_with_the_wheels_own_flags(here, tf):
    if not shutil.which("g++") or not shutil.which("make"):
        lacking("This test needs g++ and make.")
    here.write("seven.cc", CUSTOM_OP)
    here.write("Makefile", "seven.so: seven.cc\n\tg++ -std=c++11 -w -shared -fPIC $(CXXFLAGS) $< -o $@ $(TF_LFLAGS)\n")
    script = "import tensorflow as tf; assert tf.Session().run(tf.load_op_library('./seven.so').seven()) == 7"
    ran = here.run(*here.scripts(a=script), *CPU, "--setup", "make", tf=tf)
    assert verdict(ran.cell) == "pass", here.log(ran.cell)[-3000:]


def test_the_flags_for_a_custom_op_are_those_that_tensorflow_gives(here):
    script = """
        import tensorflow as tf
        assert set(open("flags").read().split()) >= set(tf.sysconfig.get_compile_flags()[:2]), open("flags").read()
    """
    for tf in (OLD, "2.15.1"):
        ran = here.run(*here.scripts(a=script), *CPU, "--setup", "echo $TF_CFLAGS > flags", tf=tf)
        assert verdict(ran.cell) == "pass", ran.cell["message"]


EAGER = """
    import tensorflow as tf
    import tensorflow.contrib.eager as tfe
    tfe.enable_eager_execution()
    weight = tfe.Variable(3.0)
    gradients = tfe.implicit_gradients(lambda: tf.square(weight - 1))
    optimizer = tf.train.GradientDescentOptimizer({})
    for _ in range(30):
        optimizer.apply_gradients(gradients())
"""
EVALUATES = """
    import time
    import numpy as np, tensorflow as tf
    rows = np.random.rand(64, 1).astype("float32")
    def arrays(epochs):
        return tf.estimator.inputs.numpy_input_fn({{"x": rows}}, rows, 4, epochs, shuffle=False)
    def dataset():
        return tf.data.Dataset.from_tensor_slices(({{"x": rows}}, rows)).repeat().batch(4)
    class Stops(tf.train.SessionRunHook):
        def begin(self):
            self.began = time.time()
        def after_run(self, context, values):
            if time.time() - self.began > 12:
                context.request_stop()
    model = tf.estimator.LinearRegressor([tf.feature_column.numeric_column("x")])
    model.train(arrays(None), steps=30)
    model.evaluate({})
"""


@pytest.mark.parametrize("tf", [OLD, pytest.param("1.7.0", marks=pytest.mark.slow)])
def test_implicit_gradients_and_an_endless_evaluation_are_understood(here, tf):
    scripts = here.scripts(
        learns_nothing=WITH_A_COUNTER.replace("(0.1)", "(0.0)"),
        learns=EAGER.format(0.1),
        blows_up=EAGER.format(1e20),
        endless_arrays=EVALUATES.format("arrays(None)"),
        endless_dataset=EVALUATES.format("dataset"),
        takes_some=EVALUATES.format("lambda: dataset().take(60000)"),
        has_a_hook=EVALUATES.format("dataset, hooks=[Stops()]"),
    )
    ran = here.run(*scripts, *CPU, "--stall", 8, "--timeout", 200, "--jobs", 3, tf=tf)
    healthy = dict.fromkeys(("learns", "takes_some", "has_a_hook"), "pass")
    assert ran.verdicts == healthy | {
        "learns_nothing": "untrained",
        "blows_up": "nan",
        "endless_arrays": "hang",
        "endless_dataset": "hang",
    }
    assert "30 training steps and 30 losses" in ran.of("learns")["basis"]
    assert "The evaluate() at endless_dataset.py:16 cannot end" in ran.of("endless_dataset")["message"]
    assert [note for cell in ran.cells for note in notes_of_trouble(cell)] == []
