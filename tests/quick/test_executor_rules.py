"""Which cells start warm, what a Slurm job asks for, and who has the host to itself."""

import dataclasses

import pytest

from made_up_runs import cell, plan_of
from tfmatrix.executors.host_sharing import HostSharing
from tfmatrix.executors.slurm.resources import sbatch_options
from tfmatrix.executors.warm_rules import is_safe_to_fork, why_fresh
from tfmatrix.model.matrix import Matrix, Options, Slurm
from tfmatrix.runtime.context import Context
from tfmatrix.util.errors import Cancelled, UserError
from tfmatrix.workflows.request import Request, open_request


@pytest.mark.parametrize(
    ("axes", "safe"),
    [
        ({"tensorflow": "2.15.1"}, True),
        ({"tensorflow": "2.15.1", "device": "gpu"}, False),
        ({"tensorflow": "2.15.1", "env.PYTHONPATH": "lib"}, False),
        ({"tensorflow": "2.22.0.dev20260601"}, False),
        ({"tensorflow": "9.0.0"}, False),
        ({"image": "mine"}, False),
    ],
)
def test_forking_is_kept_to_what_has_been_shown_safe(axes, safe):
    assert is_safe_to_fork(cell("a", **axes)) == safe


@pytest.mark.parametrize(
    ("line", "sets_variables"),
    [
        ("os.environ['A'] = '1'", True),
        ("os.environ['A'] += ':b'", True),
        ("os.environ |= more", True),
        ("os.environ.setdefault('A', '1')", True),
        ("del os.environ['A']", True),
        ("os.putenv('A', '1')", True),
        ("import dotenv", True),
        ("os.environ['A'] == '1'", False),
        ("os.environ.get('A')", False),
    ],
)
def test_a_script_that_sets_variables_starts_fresh(tmp_path, line, sets_variables):
    (tmp_path / "train.py").write_text(line)
    plan = plan_of()
    scenario = dataclasses.replace(plan.scenarios["train"], sources={"train.py": ""})
    assert bool(why_fresh(plan, scenario, tmp_path)) == sets_variables


def test_a_plain_job_asks_for_its_timeout_and_some_minutes_to_spare():
    matrix = Matrix(options=Options(timeout=61))
    assert sbatch_options(matrix, cell("a"), alone=False) == {"time": 12, "cpus-per-task": 2, "no-requeue": True}


@pytest.mark.parametrize(("gpu_type", "gres"), [("a100", "gpu:a100:1"), ("any", "gpu:1")])
def test_a_timed_gpu_job_asks_for_its_card_its_partition_and_the_whole_node(gpu_type, gres):
    matrix = Matrix(slurm=Slurm(partition="main", gpu_partition="cards"))
    options = sbatch_options(matrix, cell("a", device="gpu", gpu=gpu_type), alone=True)
    assert options["gres"] == gres
    assert options["partition"] == "cards"
    assert options["exclusive"]


@pytest.mark.parametrize(("declared", "asked"), [(None, "3072M"), ("8G", "8192M")])
def test_a_job_has_more_memory_than_its_cell_unless_the_table_says_how_much(declared, asked):
    matrix = Matrix(options=Options(memory="2G"), slurm=Slurm(memory=declared))
    assert sbatch_options(matrix, cell("a"), alone=False)["mem"] == asked


def test_work_knows_whether_anything_ran_beside_it(tmp_path):
    sharing = HostSharing(Context(tmp_path))
    with sharing.take() as first_was_alone:
        assert first_was_alone()
        with sharing.take() as second_was_alone:
            assert not second_was_alone()
        assert not first_was_alone()


@pytest.mark.parametrize("first_is_timed", [True, False])
def test_timed_work_and_other_work_wait_for_each_other_until_a_stop(tmp_path, first_is_timed):
    context = Context(tmp_path)
    sharing = HostSharing(context)
    context.stop.set()
    with sharing.take(alone=first_is_timed), pytest.raises(Cancelled), sharing.take(alone=not first_is_timed):
        pass


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('partition = "a\\nrm -rf x"', "without spaces"),
        ('partiton = "a"', "Did you mean partition"),
        ('time = "an hour"', "01:30:00"),
        ('gpus = ["mystery"]', "compute capability"),
        ("cpus = 0", "not allowed"),
    ],
)
def test_a_wrong_slurm_table_is_refused_with_its_line(tmp_path, line, words):
    path = tmp_path / "m.toml"
    path.write_text(f'scenarios = ["gemm_launch"]\n[slurm]\n{line}')
    with pytest.raises(UserError) as refusal, open_request(Request([str(path)])):
        pass
    assert "m.toml:3" in str(refusal.value)
    assert words in str(refusal.value)
