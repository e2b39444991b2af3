"""What makes a GPU cell pass, and what makes it a hang. Real GPU wheels run here, on the stand-in for the driver."""

import contextlib
import subprocess
from pathlib import Path

import pytest

import stand_in_driver
from support import BUSY, HOPPER, NEWEST, OLD, ROOT, TURING, tfmatrix
from tfmatrix.backends.local import LocalBackend
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.resolve.locker import Locker
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index

UNUSED = "error gpu-unused"


def gpu_wheel_on_stand_in(folder, distribution, tensorflow, python, cuda):
    """The flags that run a real GPU wheel, installed without the gigabytes of CUDA that the stand-in replaces."""
    conda = Conda(Downloads(Index(Context())))
    with contextlib.closing(LocalBackend(conda, Options())) as backend:
        spec = EnvironmentSpec(tensorflow, distribution, (python,))
        built = backend.build(Locker(conda).lock(spec))
    (package,) = Path(built.location).glob(f"lib/python{python}/site-packages/tensorflow")
    libraries = {*package.glob("libtensorflow_*.so*"), *package.glob("python/_pywrap_tensorflow_internal.so")}
    stand_in_driver.build(folder, cuda, {path.resolve() for path in libraries})
    return ["--interpreter", built.python, "--env", f"LD_LIBRARY_PATH={folder}"]


@pytest.fixture(scope="module")
def oldest(tmp_path_factory, library):
    return gpu_wheel_on_stand_in(tmp_path_factory.mktemp("cuda"), "tensorflow-gpu", "1.8.0", "3.6", 9)


@pytest.fixture(scope="module")
def newest(tmp_path_factory, library):
    folder = tmp_path_factory.mktemp("cuda")
    plan = tfmatrix("plan", "fit_hang", "--tf", NEWEST, "--device", "cpu", "--json", cwd=folder)
    axes = plan.cells[0]["axes"]
    return gpu_wheel_on_stand_in(folder, "tensorflow", axes["tensorflow"], axes["python"], 12)


def run(here, env, *arguments):
    """No kernel really runs, so the numbers that they should compute mean nothing."""
    return here.run(*arguments, "--device", "gpu", "--allow", "nan,diverged,untrained", tf=None, env=env)


def driver_said(here, cell, key):
    """The stand-in prints one report for each process that loaded it."""
    return [report[key] for report in stand_in_driver.reports(here.log(cell))]


def assert_counts_are_the_drivers(here, ran):
    for cell in ran.cells:
        launched = sum(int(count) for count in driver_said(here, cell, "kernels"))
        assert cell["measures"]["gpu_kernels"] == launched, cell


SESSION = """
    import numpy as np, tensorflow as tf
    with tf.device("%s"):
        weight = tf.Variable(np.ones(4, "float32"))
        with tf.device("/CPU:0"):
            wave = tf.sin(weight)
        train = tf.train.GradientDescentOptimizer(0.1).minimize(wave * wave)
    with tf.Session() as session:
        session.run(weight.initializer)
        for _ in range(6):
            session.run(train)
"""


def test_the_oldest_gpu_wheel(here, host, oldest):
    scripts = here.scripts(
        imports="import tensorflow",
        copies="""
            import numpy as np, tensorflow as tf
            fed = tf.placeholder("float32")
            with tf.device("/GPU:0"):
                held = tf.Variable(fed, validate_shape=False)
            with tf.Session() as session:
                session.run(held.initializer, {fed: np.ones((900, 900))})
                assert session.run(held).sum() == 900 * 900
        """,
        trains_on_the_cpu=SESSION % "/CPU:0",
        trains_on_the_card=SESSION % "/GPU:0",
    )
    ran = run(here, host(TURING), *scripts, *oldest)
    assert ran.verdicts == {
        "imports": UNUSED,
        "copies": UNUSED,
        "trains_on_the_cpu": UNUSED,
        "trains_on_the_card": "pass",
    }, ran.cells
    assert "computed nothing there" in ran.of("copies")["message"]
    assert "its steps ran on the card" in ran.of("trains_on_the_card")["basis"]
    assert "Sin" in " ".join(ran.of("trains_on_the_card")["notes"])
    assert driver_said(here, ran.of("imports"), "starts") == ["0"]
    assert_counts_are_the_drivers(here, ran)


FIT_ON_THE_CPU = """
    import numpy as np, tensorflow as tf
    %s
    with tf.device("/CPU:0"):
        model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1)])
        rate = tf.keras.optimizers.schedules.ExponentialDecay(0.1, 10, 0.9)
        model.compile(tf.keras.optimizers.SGD(rate), "mse", jit_compile=False)
        model.fit(np.ones((64, 4), "float32"), np.ones((64, 1), "float32"), batch_size=4, verbose=0)
"""
LOOP = """
    import numpy as np, tensorflow as tf
    weight = tf.Variable(np.ones(4, "float32"))
    def step():
        with tf.GradientTape() as tape:
            with tf.device("/CPU:0"):
                wave = tf.sin(weight)
            loss = wave * wave
        weight.assign_sub(0.1 * tape.gradient(loss, weight))
    step = %s(step)
    for _ in range(4):
        step()
"""


def test_the_newest_gpu_wheel(here, host, newest):
    scripts = here.scripts(
        imports="import tensorflow",
        copies="""
            import numpy as np, tensorflow as tf
            with tf.device("/GPU:0"):
                held = tf.identity(tf.constant(np.ones((900, 900), "float32")))
            assert "GPU" in held.device and held.numpy().sum() == 900 * 900
        """,
        trains_on_the_cpu=FIT_ON_THE_CPU % "",
        warms_up_only=FIT_ON_THE_CPU % "tf.constant([1.0, 2.0]) * 2",
        eager=LOOP % "",
        compiled=LOOP % "tf.function",
        forks="""
            import os, tensorflow as tf
            if os.fork():
                os.wait()
            else:
                tf.constant([1.0, 2.0]) * 2
        """,
    )
    ran = run(here, host(HOPPER), *scripts, *newest)
    assert ran.verdicts == {
        "imports": UNUSED,
        "copies": UNUSED,
        "trains_on_the_cpu": UNUSED,
        "warms_up_only": "pass",
        "eager": "pass",
        "compiled": "pass",
        "forks": "pass",
    }, ran.cells
    assert "but trained on the CPU" in ran.of("warms_up_only")["basis"]
    assert ran.of("warms_up_only")["measures"]["cpu_operation_share"] == 1
    for cell in ran.of("eager"), ran.of("compiled"):
        assert "its steps ran on the card" in cell["basis"]
        assert 0 < cell["measures"]["cpu_operation_share"] < 0.5
        assert "Sin" in " ".join(cell["notes"])
    assert driver_said(here, ran.of("imports"), "starts") == ["0"]
    assert_counts_are_the_drivers(here, ran)


def test_a_compared_card_gets_the_cpus_arithmetic(here, host, newest):
    script = """
        import keras, tensorflow as tf
        with tf.device("/CPU:0"):
            model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
            model.compile("sgd", "mse")
        print("XLA", model.jit_compile, "TF32", tf.config.experimental.tensor_float_32_execution_enabled())
    """
    env = host(HOPPER)
    alone = run(here, env, *here.scripts(a=script), *newest).cell
    assert "XLA True TF32 True" in here.log(alone)
    compared = run(here, env, "a.py", "--compare", *newest).cell
    assert "XLA False TF32 False" in here.log(compared)


def test_a_kernel_counts_however_it_is_launched_and_however_the_process_ends(here, host, python):
    scripts = here.scripts(
        by_the_drivers_table="""
            import ctypes
            launch = ctypes.c_void_p()
            ctypes.CDLL("libcuda.so.1").cuGetProcAddress_v2(b"cuLaunchKernel", ctypes.byref(launch))
            ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(launch.value)(None)
        """,
        in_a_child_without_the_probe="import subprocess, sys; subprocess.run([sys.executable, '-I', 'vanishes.py'])",
        vanishes=BUSY + "    import os; os._exit(0)",
        fails_there=BUSY + "    1 / 0",
        fails_early="1 / 0",
        in_a_cpu_build="import tensorflow; 1 / 0",
        hides_the_card="import os; os.environ['CUDA_VISIBLE_DEVICES'] = '-1'; 1 / 0",
        lacks_cudnn="print(\"Could not load dynamic library 'libcudnn.so.8'\"); 1 / 0",
    )
    ran = run(here, host(TURING), *scripts, "--interpreter", python)
    assert ran.verdicts == {
        "by_the_drivers_table": "pass",
        "in_a_child_without_the_probe": "pass",
        "vanishes": "pass",
        "fails_there": "exception",
        "fails_early": "exception",
        "in_a_cpu_build": UNUSED,
        "hides_the_card": UNUSED,
        "lacks_cudnn": UNUSED,
    }, ran.cells
    assert "CPU build" in ran.of("in_a_cpu_build")["message"]
    assert "CUDA_VISIBLE_DEVICES to '-1'" in ran.of("hides_the_card")["message"]
    assert "libcudnn.so.8" in ran.of("lacks_cudnn")["cause"]["cause"]


def test_the_counter_counts_inside_a_container(here, library, engine):
    """No engine here can give a container a card, so a CPU cell preloads the counter as a GPU cell's runner does."""
    here.scripts(
        launches=BUSY,
        counts="""
            import os, pathlib, subprocess, sys, tfmatrix_probe
            counter = pathlib.Path(tfmatrix_probe.__file__).parents[1] / "native/libkernel_counter.so"
            count = pathlib.Path("count").resolve()
            count.write_bytes(bytes(8))
            variables = dict(os.environ, LD_PRELOAD=str(counter), LD_LIBRARY_PATH="driver", TFMATRIX_KERNELS=str(count))
            subprocess.check_call([sys.executable, "-I", "launches.py"], env=variables)
            tfmatrix_probe.measure("counted", int.from_bytes(count.read_bytes(), sys.byteorder))
        """,
    )
    ran = here.run("counts.py", "--data", f"{library}:driver", tf=OLD, backend="docker")
    assert ran.cell["measures"].get("counted") == 1, ran.cell


@pytest.mark.parametrize("environment", ["python", "old_environment"])
def test_a_script_that_names_a_card_gets_the_one_that_its_cell_holds(here, host, library, request, environment):
    script = """
        import ctypes, os, subprocess, sys
        LOAD = "import ctypes; ctypes.CDLL('libcuda.so.1')"
        subprocess.run([sys.executable, "-c", LOAD], env=dict(os.environ, CUDA_VISIBLE_DEVICES="0,1"))
        del os.environ["CUDA_VISIBLE_DEVICES"]
        subprocess.run([sys.executable, "-I", "-c", LOAD])
        os.environ["CUDA_VISIBLE_DEVICES"] = "0"
        assert int(os.environ["CUDA_VISIBLE_DEVICES"]) == 0
        exec(LOAD)
    """
    flags = ["--gpus", "1", "--interpreter", request.getfixturevalue(environment)]
    on_cpu, on_gpu = here.run(*here.scripts(a=script), *flags, tf=None, env=host(TURING, TURING)).cells
    second_card = (here.path / "nvml/uuid1").read_text()
    assert driver_said(here, on_cpu, "card") == ["-1"] * 3
    assert driver_said(here, on_gpu, "card") == [second_card] * 3


WORKS = """
#include <dlfcn.h>
#include <time.h>
#define FOR_SECONDS(n) for (time_t end = time(0) + n; time(0) < end;)
static void *from_the_driver(const char *name) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name); }
void compiles(void) { FOR_SECONDS(8) continue; }
void autotunes(void) {
  int (*launch)(void *) = from_the_driver("cuLaunchKernel"), (*await)(void) = from_the_driver("cuCtxSynchronize");
  FOR_SECONDS(8) launch(0), await();
}
void polls(void) {
  int (*query)(void *) = from_the_driver("cuStreamQuery");
  while (query(0)) continue;
}
"""


def test_compiling_and_autotuning_are_no_hang_and_an_endless_kernel_is(here, host, python):
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", here.path / "works.so"]
    subprocess.run(compiler, input=WORKS, text=True, check=True)
    endless = (ROOT / "gpu_check/scripts/endless_kernel.py").read_text()
    scripts = here.scripts(
        compiles=BUSY + "    ctypes.CDLL('./works.so').compiles()",
        autotunes="import ctypes; ctypes.CDLL('./works.so').autotunes()",
        waits=endless,
        polls=endless.replace('call("cuCtxSynchronize")', "ctypes.CDLL('./works.so').polls()"),
    )
    ran = run(here, host(TURING), *scripts, "--interpreter", python, "--stall", 3)
    assert ran.verdicts == {"compiles": "pass", "autotunes": "pass", "waits": "hang", "polls": "hang"}, ran.cells
    for name in "waits", "polls":
        assert "waiting for the card" in ran.of(name)["message"]


def test_xla_gets_time_to_compile_and_an_input_that_spins_is_still_a_hang(here, host, python):
    script = """
    import gc
    import tensorflow as tf
    rows = iter(tf.data.Dataset.range(3, output_type="float32").repeat().filter(lambda row: row > %d))
    @tf.function(jit_compile=True, autograph=False)
    def chain(value):
        for size in range(2, %d):
            value = tf.reduce_sum(tf.sort(tf.sin(value + tf.range(size, dtype="float32"))))
        return value
    tf.function(lambda: chain(next(rows)))()
    del rows  # TensorFlow sometimes hangs for real if an iterator lives until Python exits.
    gc.collect()
    """
    scripts = here.scripts(compiles=BUSY + script % (0, 120), spins=BUSY + script % (5, 3))
    ran = run(here, host(TURING), *scripts, "--interpreter", python, "--stall", 2)
    assert ran.verdicts == {"compiles": "pass", "spins": "hang"}, ran.cells
    assert '"computing"' in here.log(ran.of("compiles"), "events.jsonl")
