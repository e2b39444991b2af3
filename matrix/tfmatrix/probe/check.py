"""Says which Python and TensorFlow an environment holds. It runs on any Python, 2.7 included.

With --compile it also leaves bytecode behind: for what TensorFlow imports, and for the packages that it does not.
"""

import glob
import json
import os
import subprocess
import sys
import sysconfig

IMPORT = """
import json, sys
import tensorflow as tf
if %r:
    try:
        tf.keras.Model, tf.keras.layers.Dense, tf.data.Dataset, tf.compat.v1.Session
    except Exception:
        pass
print("\\n" + json.dumps([tf.__version__, sorted(set(name.split(".")[0] for name in sys.modules))]))
"""
OWNS_THE_PACKAGE = (b"tensorflow/__init__.py,", b"./tensorflow/__init__.py,")
NOT_WORTH_COMPILING = r"/(tests?|include|tensorboard|pygments|pip)/"


def providers():
    # type: () -> list[str]
    found = []
    for folder in sorted({os.path.realpath(entry) for entry in sys.path if os.path.isdir(entry)}):
        for name in sorted(os.listdir(folder)):
            record = os.path.join(folder, name, "RECORD")
            if name.endswith(".dist-info") and os.path.isfile(record):
                with open(record, "rb") as lines:
                    if any(line.startswith(OWNS_THE_PACKAGE) for line in lines):
                        found.append(name[: -len(".dist-info")])
    return found


def compile_the_rest(imported):
    # type: (list[str]) -> None
    site = sysconfig.get_paths()["purelib"]
    names = [name for name in os.listdir(site) if name.split(".")[0] not in imported]
    paths = [os.path.join(site, name) for name in names]
    paths = [path for path in paths if path.endswith(".py") or glob.glob(os.path.join(path, "__init__.py"))]
    if paths:
        command = [sys.executable, "-m", "compileall", "-qq", "-x", NOT_WORTH_COMPILING]
        subprocess.call(command + paths)


def main():
    # type: () -> None
    compiling = "--compile" in sys.argv
    child = subprocess.Popen([sys.executable, "-c", IMPORT % compiling], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    output, errors = [stream.decode("utf-8", "replace").strip() for stream in child.communicate()]
    lines = [line for line in output.splitlines() if line.startswith('["')]
    version, imported = json.loads(lines[-1]) if lines else ("", [])
    error = "" if lines else errors[-4000:] or "The import ended with status %d." % child.returncode
    needs_driver = not lines and "libcuda.so.1" in errors
    if compiling and (lines or needs_driver):
        compile_the_rest(imported)
    python = "%d.%d" % sys.version_info[:2]
    result = {"python": python, "tensorflow": version, "providers": providers(), "error": error}
    print("\ntfmatrix-check " + json.dumps(dict(result, needs_driver=needs_driver)))


if __name__ == "__main__":
    main()
