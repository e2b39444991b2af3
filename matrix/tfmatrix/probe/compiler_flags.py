"""Runs a command with the variables that building a custom op needs. It runs on any Python, 2.7 included.

They are read from the wheel's files, since a GPU wheel may not import without a driver.
"""

import glob
import mmap
import os
import sys

NEW_ABI_STRING = b"NSt7__cxx1112basic_string"
"""How `std::string` is spelled in a library that was built with C++11's ABI."""


def package_folder():
    # type: () -> str
    """TensorFlow 1.15 to 2.1 keep their files under the first name."""
    for name in ("tensorflow_core", "tensorflow"):
        for entry in sys.path:
            if os.path.isdir(os.path.join(entry, name, "include")):
                return os.path.join(entry, name)
    return ""


def has_new_abi(library):
    # type: (str) -> bool
    with open(library, "rb") as stream:
        return mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ).find(NEW_ABI_STRING) >= 0


def variables_for(package):
    # type: (str) -> dict[str, str]
    include = os.path.join(package, "include")
    includes = [include] + glob.glob(os.path.join(include, "external", "nsync", "public"))  # noqa: RUF005
    frameworks = sorted(glob.glob(os.path.join(package, "libtensorflow_framework.so*")))[:1]
    is_new = any(map(has_new_abi, frameworks))
    abi = "-D_GLIBCXX_USE_CXX11_ABI=%d" % is_new
    variables = {
        "TF_INC": include,
        "TF_LIB": package,
        "TF_CFLAGS": " ".join(["-I" + folder for folder in includes]) + " " + abi,
        "TF_LFLAGS": "".join("-L%s -l:%s" % os.path.split(library) for library in frameworks),
    }
    if os.path.isdir(os.path.join(package, "contrib")):
        # The Makefiles of TensorFlow 1's day count on a compiler whose default is the old ABI.
        variables["CPLUS_INCLUDE_PATH"] = os.pathsep.join(includes)
        variables["CXXFLAGS"] = abi
    return variables


def main():
    # type: () -> None
    package = package_folder()
    variables = variables_for(package) if package else {}
    variables.update(os.environ)
    os.execvpe(sys.argv[1], sys.argv[1:], variables)


if __name__ == "__main__":
    main()
