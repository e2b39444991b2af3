"""Plans that need no index and no TensorFlow, for direct tests of what runs them."""

import sys

from tfmatrix.model.matrix import Matrix, Options
from tfmatrix.model.plan import Cell, EnvironmentSpec, Host, Plan
from tfmatrix.model.scenario import Scenario


def cell(name, environment="python", **axes):
    return Cell(name, "train", {"device": "cpu"} | axes, environment)


def plan_of(*cells, **options):
    """The environment `python` is this interpreter, and `absent` is one that does not exist."""
    environments = {
        "python": EnvironmentSpec(interpreter=sys.executable),
        "absent": EnvironmentSpec(interpreter="/no/such/python"),
    }
    scenario = Scenario("train", "script", "train.py", ".")
    matrix = Matrix(options=Options(**{"backend": "local"} | options))
    return Plan(matrix, {"train": scenario}, environments, cells, Host("lab", cores=2, memory=2**34), backend="local")
