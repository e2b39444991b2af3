"""A library that is compiled for the other C++ ABI than the wheel's."""

import subprocess

import tensorflow as tf
from parts import FIXED

SOURCE = """
#include <string>
namespace %s { namespace port { std::string Hostname(); } }
std::string host = %s::port::Hostname();
"""

namespace = "tensorflow" if tf.__version__.startswith("1.") else "tsl"
with open("op.cc", "w") as file:
    file.write(SOURCE % (namespace, namespace))

flags = tf.sysconfig.get_compile_flags()
if not FIXED:
    flags = ["-D_GLIBCXX_USE_CXX11_ABI=%d" % (1 - tf.sysconfig.CXX11_ABI_FLAG)]
subprocess.check_call(["g++", "-shared", "-fPIC", "op.cc", "-o", "op.so", *flags, *tf.sysconfig.get_link_flags()])
tf.load_op_library("./op.so")
