"""Compiles the custom op against whichever TensorFlow is installed."""

import subprocess

import tensorflow as tf

flags = tf.sysconfig.get_compile_flags() + tf.sysconfig.get_link_flags()
standard = "-std=c++14" if tf.__version__.startswith("1.") else "-std=c++17"
subprocess.check_call(
    ["g++", standard, "-w", "-DNDEBUG", "-shared", "-fPIC", "ops/twice.cc", "-o", "ops/twice.so", *flags]
)
