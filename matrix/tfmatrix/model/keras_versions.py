"""Which generation of Keras a TensorFlow comes with."""

from packaging.version import Version

from tfmatrix.util import versions
from tfmatrix.util.resources import table


def first_with_keras_3() -> str:
    first: str = table("packages")["keras_backends"]["first_tensorflow"]
    return first


def has_keras_3(tensorflow: str) -> bool:
    version = versions.try_parse(tensorflow)
    return version is not None and version.release >= Version(first_with_keras_3()).release
