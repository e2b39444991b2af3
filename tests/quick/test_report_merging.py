"""Merging the grids of several runs, and telling what differs between two."""

import dataclasses
from pathlib import Path

from grids import grid, recorded_run, result
from tfmatrix.model.news import Difference
from tfmatrix.model.plan import Host, Shard
from tfmatrix.report.differences import diff, pair
from tfmatrix.report.files import stored_grid
from tfmatrix.report.merge import alone, merge
from tfmatrix.store.run import Run

PASS = result("fit", {"tensorflow": "2.15.1"}, None)
HANG = result("fit", {"tensorflow": "2.15.1"}, "hang")


def merged(*grids):
    return merge([(Path(f"/runs/{number}"), each) for number, each in enumerate(grids)])


def shard(number, scenario, position, host):
    cell = result(scenario, {}, None, cell=scenario)
    return grid([cell], host, shard=Shard(number, 3, "one plan", {scenario: position}))


def test_a_cell_that_ran_twice_is_shown_twice_under_the_names_of_its_runs():
    both = merge([(Path("/monday/out"), grid([PASS])), (Path("/tuesday/out"), grid([HANG]))])
    assert [cell.axes["run"] for cell in both.cells] == ["monday/out", "tuesday/out"]
    assert [cell.status for cell in both.cells] == ["pass", "fail"]
    assert [cell.id for cell in both.cells] == ["fit-2.15.1", "fit-2.15.1~2"]


def test_a_finished_cell_replaces_the_one_that_did_not_run():
    not_run = dataclasses.replace(PASS, status="error", kind="not-run")
    (only,) = merged(grid([HANG]), grid([not_run])).cells
    assert only.kind == "hang"
    assert "run" not in only.axes


def test_two_machines_of_one_name_are_numbered():
    other_machine = dataclasses.replace(grid([HANG]), hosts=(Host("lab", processor="another"),))
    both = merged(grid([PASS], "lab"), other_machine)
    assert [cell.axes["host"] for cell in both.cells] == ["lab 1", "lab 2"]


def test_shards_from_two_hosts_join_in_the_plans_order_and_name_the_missing_one():
    whole = merged(shard(3, "last", 2, "node-a"), shard(1, "first", 0, "node-b"))
    assert [cell.scenario for cell in whole.cells] == ["first", "last"]
    assert [cell.axes for cell in whole.cells] == [{}, {}]
    assert whole.missing_shards == ("2/3",)


def test_a_shard_alone_is_not_a_whole_run():
    assert alone(Path("/run"), shard(2, "a", 1, "lab")).missing_shards == ("1/3", "3/3")


def test_a_cell_takes_the_place_of_another_version_only_if_there_is_no_doubt():
    older, old, new = (result("fit", {"tensorflow": version}, None) for version in ("2.14.0", "2.15.0", "2.16.0"))
    assert pair([old], [new], replaceable=lambda place: True) == {0: 0}
    assert pair([old], [new], replaceable=lambda place: False) == {}
    assert pair([older, old], [new], replaceable=lambda place: True) == {}


def test_a_diff_sorts_cells_by_what_happened_to_them(tmp_path):
    def verdicts(**kinds):
        return grid(result(scenario, {}, kind) for scenario, kind in kinds.items())

    old = verdicts(broke=None, mended="nan", altered="nan", steady=None, dropped=None)
    new = verdicts(broke="hang", mended=None, altered="hang", steady=None, joined=None)
    found = diff(Run(tmp_path), old, Run(tmp_path), new)
    assert [cell.scenario for cell in found.new_failures] == ["broke"]
    assert [cell.scenario for cell in found.fixed] == ["mended"]
    assert [cell.scenario for cell in found.changed] == ["altered"]
    assert [cell.scenario for cell in found.added] == ["joined"]
    assert [cell.scenario for cell in found.removed] == ["dropped"]
    assert found.unchanged == 1


def test_a_new_failure_names_the_package_and_the_script_that_changed(tmp_path):
    before = recorded_run(tmp_path / "before", "print(1)")
    after = recorded_run(tmp_path / "after", "print(2)")
    passed = stored_grid(before).cells[0]
    failed = stored_grid(after).cells[1]
    (failure,) = diff(before, grid([passed]), after, grid([failed])).new_failures
    package, script = failure.news.differences
    assert package == Difference("h5py", "2.10.0", "3.1.0")
    assert script.name == "script fit.py"
