"""Real nights, and `diff`."""

import dataclasses
import json
import shutil
import signal

import pytest

import grids
from servers import Webhook
from support import COMMAND, OLD, SAMPLES, contents, finish, lacking, verdict, wait_until
from tfmatrix.model.identity import lasting_axes
from tfmatrix.model.kinds import Kind
from tfmatrix.store.run import Run

MOODY = """
    import os, sys, tempfile
    tempfile.mkstemp(dir="state", prefix="try")
    mood, tries = open("state/mood").read().strip(), len(os.listdir("state"))
    if mood == "broken" or (mood == "flaky" and tries % 2):
        sys.exit("<b>&</b> <!channel> ``` went wrong")
"""
ENDLESS = """
    import time
    open("state/started", "w").close()
    while True:
        print(time.time())
        time.sleep(0.2)
"""


def night(here, *flags, **options):
    return here.tfmatrix("nightly", "lab.toml", "--out", "history", "--json", *flags, **options)


def changes(ran):
    return [cell["news"]["change"] for cell in ran.cells]


def new_scenarios(ran):
    return [cell["scenario"] for cell in ran.cells if cell["news"]["is_new"]]


def scenarios(cells):
    return [cell["scenario"] for cell in cells]


def latest_run(here):
    return (here.path / "history/latest").resolve()


@pytest.fixture
def hook():
    with Webhook() as server:
        yield server


@pytest.fixture
def lab(here):
    here.scripts(moody=MOODY)
    here.write("state/mood", "fine")
    here.write(
        "lab.toml",
        """
        scenarios = ["moody.py"]
        backend = "local"
        data = ["state:rw"]
        [axes]
        tensorflow = "1.14"
        """,
    )
    return here


def test_three_nights_in_which_a_newer_package_breaks_a_cell_and_a_later_one_mends_it(here, index, hook, own_cache):
    here.scripts(uses="import labkit\nassert labkit.ANSWER == 42", other="print('fine')")
    here.write(
        "lab.toml",
        f"""
        scenarios = ["uses.py", "other.py"]
        backend = "local"
        requires = ["labkit", "protobuf<3.21"]
        [axes]
        tensorflow = "{OLD}"
        as_of = "today"
        """,
    )
    flags = ["--bisect", "--budget", "20m", "--webhook", f"{hook.url}/secret"]
    index.publish("1.0.0", "ANSWER = 42")
    healthy = night(here, *flags)
    assert healthy.code == 0, healthy.err
    assert changes(healthy) == ["passing", "passing"]
    assert new_scenarios(healthy) == []
    assert hook.texts == []

    index.publish("1.1.0", "ANSWER = 41")
    index.publish("1.2.0", "ANSWER = 41")
    broken = night(here, *flags)
    assert broken.code == 1, broken.err
    assert changes(broken) == ["new_failure", "passing"]
    assert new_scenarios(broken) == ["uses"]
    assert broken.of("other")["attempts"] == 1
    cell = broken.of("uses")
    assert cell["attempts"] == 3
    assert cell["failures"] == 3
    assert cell["news"]["differences"] == [{"name": "labkit", "before": "1.0.0", "after": "1.2.0"}]
    (culprit,) = cell["news"]["culprits"]
    assert culprit["axis"] == "labkit"
    assert culprit["good"] == "1.0.0"
    assert culprit["bad"] == "1.1.0"
    assert "At fault: labkit, from 1.0.0 (good) to 1.1.0 (bad)." in hook.texts[0]
    assert json.loads((here.path / "history/latest/grid.json").read_text()) == broken.json

    index.publish("1.3.0", "ANSWER = 42")
    fixed = night(here, *flags)
    assert fixed.code == 0
    assert changes(fixed) == ["fixed", "passing"]
    assert new_scenarios(fixed) == ["uses"]
    assert len(hook.texts) == 2
    assert "Fixed: uses" in hook.texts[1]

    first, second, third = sorted(here.path.glob("history/runs/*/*"))
    assert latest_run(here) == third
    worse = here.tfmatrix("diff", first, second, "--json")
    assert worse.code == 1
    assert scenarios(worse.json["new_failures"]) == ["uses"]
    assert worse.json["fixed"] == []
    better = here.tfmatrix("diff", second, "history/latest")
    assert better.code == 0
    assert "labkit 1.2.0 to 1.3.0" in better.out
    assert "1 fixed, 1 unchanged." in better.out


def test_only_what_is_new_is_told_and_a_failed_post_is_sent_later(lab, hook):
    env = {"TFMATRIX_WEBHOOK": f"{hook.url}/secret"}
    assert night(lab, env=env).code == 0

    lab.write("state/mood", "broken")
    lab.scripts(moody=MOODY + "    # edited")
    hook.status = 503
    broken = night(lab, "--bisect", env=env)
    assert broken.code == 1
    assert "webhook failed" in broken.err
    assert "secret" not in broken.err
    news = broken.cell["news"]
    assert [difference["name"] for difference in news["differences"]] == ["script moody.py"]
    assert "nothing to bisect" in news["bisection"]

    hook.status = 200
    for _ in range(2):
        still = night(lab, env=env)
        assert still.code == 0
        assert changes(still) == ["still_failing"]
        assert new_scenarios(still) == []
        assert still.cell["attempts"] == 1
    (text,) = hook.texts
    assert "Newly failing: moody" in text
    assert "<" not in text
    assert text.count("```") == 2
    page = (lab.path / "history/index.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert "still failing" in page


def test_a_failure_that_does_not_repeat_is_flaky_and_no_new_failure(lab):
    night(lab)
    lab.write("state/mood", "flaky")
    flaky = night(lab)
    assert flaky.code == 0
    assert verdict(flaky.cell) == "flaky exit"
    assert changes(flaky) == ["flaky"]
    assert new_scenarios(flaky) == ["moody"]

    lab.write("state/mood", "fine")
    passed = night(lab)
    assert changes(passed) == ["flaky"]
    assert new_scenarios(passed) == []


def test_a_cell_keeps_its_history_when_its_version_moves_and_a_budget_ends_a_bisection(lab):
    night(lab)
    lab.write("state/mood", "broken")
    ran = night(lab, "--tf", "2.15", "--bisect", "--budget", "0.01")
    assert ran.code == 1
    news = ran.cell["news"]
    assert news["differences"][0] == {"name": "tensorflow", "before": OLD, "after": "2.15.1"}
    assert "--budget ran out" in news["bisection"]
    assert "tfmatrix bisect moody.py --good 1.14.0 --bad 2.15.1" in news["bisection"]


def test_retention_keeps_the_last_pass_of_what_fails_and_nothing_of_the_users_goes(lab):
    night(lab, "--host", "a")
    runs = [latest_run(lab)]
    lab.write("history/runs/a/00-my-notes/note.txt", "mine")
    lab.write("state/mood", "broken")
    for _ in range(3):
        ran = night(lab, "--host", "a", "--retain", 1)
        runs.append(latest_run(lab))

    last_pass, first_failure, second_failure, newest = runs
    assert last_pass.exists()
    assert first_failure.exists()
    assert not second_failure.exists()
    assert newest.exists()
    assert ran.cell["news"]["differences"] == []
    assert len(list(lab.path.glob("history/nights/a/*.json"))) == 4
    assert (lab.path / "history/runs/a/00-my-notes/note.txt").exists()


def test_hosts_share_a_folder_and_one_grid_and_a_host_never_overlaps_itself(lab):
    odd_host = "b/../é"
    lab.scripts(waits=ENDLESS)
    assert night(lab, "--host", "a").code == 0
    running = lab.start("nightly", "lab.toml", "waits.py", "--out", "history", "--host", "a", "--json")
    try:
        wait_until((lab.path / "state/started").exists)
        refused = night(lab, "--host", "a")
        lab.write("state/mood", "broken")
        other = night(lab, "--host", odd_host)
    finally:
        running.send_signal(signal.SIGINT)
    assert finish(running).code == 130
    assert refused.code == 2
    assert "still going" in refused.err
    assert other.code == 1
    assert len(list(lab.path.glob("history/nights/*/*.json"))) == 2

    first_run = min(lab.path.glob("history/runs/a/*"))
    since = lab.tfmatrix("diff", first_run, "history", "--json").json
    assert [cell["axes"]["host"] for cell in since["new_failures"]] == [odd_host]
    assert since["unchanged"] == 1
    shared = json.loads((lab.path / "history/grid.json").read_text())["cells"]
    assert [cell["axes"]["host"] for cell in shared] == ["a", odd_host]
    assert [cell["status"] for cell in shared] == ["pass", "fail"]


def test_a_night_that_cannot_run_is_posted(lab, hook):
    lab.write("lab.toml", "[axes")
    ran = night(lab, "--host", "desk", "--webhook", hook.url)
    assert ran.code == 2
    (text,) = hook.texts
    assert "The night on desk could not run" in text
    assert "lab.toml" in text

    hook.status = 404
    ran = night(lab, "--webhook", f"{hook.url}/secret")
    assert ran.code == 2
    assert "webhook failed" in ran.err
    assert "lab.toml" in ran.err
    assert "secret" not in ran.err


@pytest.mark.parametrize(
    ("path", "flags", "shown"),
    [
        ("/services/T0/B0/secret", [], "&lt;b&gt;.toml"),
        (f"/hooks/{'a1' * 13}", [], "<b>.toml"),
        ("/relay", ["--webhook-format", "mattermost"], "<b>.toml"),
    ],
)
def test_each_service_gets_its_own_escapes(here, hook, path, flags, shown):
    here.write("<b>.toml", "[axes")
    assert here.tfmatrix("nightly", "<b>.toml", "--out", "history", "--webhook", hook.url + path, *flags).code == 2
    (text,) = hook.texts
    assert shown in text


def move_to_2099(lab, run):
    """Leave a night as it would be if the clock had said 2099."""
    name = f"2099{run.name[4:]}"
    nights = lab.path / "history/nights" / run.parent.name
    stored = json.loads((nights / f"{run.name}.json").read_text())
    stored |= {"created": f"2099{stored['created'][4:]}", "run": name}
    (nights / f"{run.name}.json").unlink()
    (nights / f"{name}.json").write_text(json.dumps(stored))
    return run.rename(run.with_name(name))


def test_a_night_dated_in_the_future_is_refused_until_it_is_set_aside(lab, hook):
    flags = ["--host", "a", "--retain", 1, "--webhook", hook.url]
    night(lab, *flags)
    future = move_to_2099(lab, latest_run(lab))
    its_files = contents(future)
    lab.write("state/mood", "broken")

    before = contents(lab.path / "history")
    refused = night(lab, *flags)
    assert refused.code == 2
    for told in (refused.err, hook.texts[0]):
        assert "1 night of a dated later, up to 2099" in told
        assert "If the clock is wrong, set it" in told
        assert "--set-aside-future" in told
    assert contents(lab.path / "history") == before

    assert changes(night(lab, *flags, "--set-aside-future")) == ["new_failure"]
    assert changes(night(lab, *flags)) == ["still_failing"]
    (aside,) = lab.path.glob("history/set-aside/a/*")
    assert contents(aside / future.name) == its_files
    assert (aside / f"{future.name}.json").exists()


def test_a_history_goes_on_whole_once_a_clock_that_was_behind_it_is_set(lab):
    if not shutil.which("faketime"):
        lacking("This test needs Debian's faketime.")
    lab.write("state/mood", "broken")
    night(lab)
    before = contents(lab.path / "history")
    behind = night(lab, command=["faketime", "--exclude-monotonic", "-f", "-2d", *COMMAND])
    assert behind.code == 2
    assert "If the clock is wrong, set it" in behind.err
    assert contents(lab.path / "history") == before

    assert changes(night(lab, "--set-aside-future")) == ["still_failing"]
    assert not (lab.path / "history/set-aside").exists()


def test_another_hosts_night_from_the_future_stops_nothing_and_is_not_the_latest(lab):
    night(lab, "--host", "a")
    future = move_to_2099(lab, latest_run(lab))
    ran = night(lab, "--host", "b", "--set-aside-future")
    assert ran.code == 0
    assert "a has a night dated in the future" in ran.err
    assert latest_run(lab).parent.name == "b"
    assert future.exists()


def test_a_damaged_night_and_a_copied_history_stop_nothing(lab):
    night(lab)
    (nights,) = lab.path.glob("history/nights/*/")
    (nights / "zz.json").write_text("{")
    (lab.path / "history").rename(lab.path / "elsewhere")
    # This follows the link to the latest run, as a CI's archive may.
    shutil.copytree(lab.path / "elsewhere", lab.path / "history")
    ran = night(lab)
    assert ran.code == 0
    assert "zz.json is damaged" in ran.err
    assert (lab.path / "history/latest").is_symlink()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--webhook", "hooks.example/x"], "https://"),
        (["--webhook-format", "slack"], "Add --webhook"),
        (["--budget", "5m"], "Add --bisect"),
        (["--bisect", "--budget", "soon"], "30m"),
        (["--out", "site"], "would overwrite"),
    ],
)
def test_wrong_input_is_refused_before_anything_runs(lab, flags, words):
    lab.write("site/index.html", "mine")
    ran = night(lab, *flags)
    assert ran.code == 2
    assert words in ran.err
    assert not (lab.path / "history").exists()


def test_a_history_of_format_1_goes_on(here):
    shutil.unpack_archive(SAMPLES / "history-1.zip", here.path)
    second_run = Run(sorted(here.path.glob("history/runs/lab/*"))[1])
    _, stored_news = second_run.news().popitem()
    assert stored_news.culprits[0].axis == "h5py"

    here.scripts(saved_model_reload="raise SystemExit(1)")
    here.write("lab.toml", 'scenarios = ["saved_model_reload.py"]\nbackend = "local"\n[axes]\ntensorflow = "1.14"')
    news = night(here, "--host", "lab", "--device", "cpu").cell["news"]
    assert news["change"] == "new_failure"
    assert news["is_new"]
    assert news["last_pass"].startswith("2026-12-25")
    assert {"name": "h5py", "before": "2.10.0", "after": "2.9.0"} in news["differences"]


def test_a_plan_says_what_each_cell_follows(here):
    flags = ["--tf", "nightly,latest,2.14..2.15,2.13.0", "--device", "gpu", "--with", "numpy=latest", "--json"]
    cells = here.tfmatrix("plan", "gemm_launch", *flags).cells
    followed = [lasting_axes(cell["axes"], cell["follows"]) for cell in cells]
    words = ("nightly", "latest", "2.14", "2.15", "2.13.0")
    assert followed == [{"tensorflow": word, "device": "gpu", "numpy": "latest"} for word in words]


def store_grid(folder, tensorflow, **kinds):
    results = []
    for scenario, kind in kinds.items():
        result = grids.result(scenario, {"tensorflow": tensorflow}, kind)
        if kind:
            result = dataclasses.replace(result, status=kind.traits.status)
        results.append(result)
    grids.store(folder, results)


def test_diff_sorts_cells_into_new_failures_fixes_and_changes(here):
    store_grid(here.path / "old", "2.15.1", a=None, b=Kind.HANG, c=Kind.HANG, d=None, e=Kind.HANG, gone=None)
    store_grid(
        here.path / "new", "2.16.1", a=Kind.HANG, b=None, c=Kind.CRASH, d=None, e=Kind.BUILD, more=None, worse=Kind.NAN
    )
    ran = here.tfmatrix("diff", "old", "new", "--json")
    assert ran.code == 1
    assert scenarios(ran.json["new_failures"]) == ["a", "worse"]
    assert scenarios(ran.json["fixed"]) == ["b"]
    assert scenarios(ran.json["changed"]) == ["c", "e"]
    assert scenarios(ran.json["added"]) == ["more"]
    assert scenarios(ran.json["removed"]) == ["gone"]
    assert here.tfmatrix("diff", "new", "new").code == 0
    assert here.tfmatrix("diff", "new", "nowhere").code == 2


@pytest.mark.slow
def test_a_night_whose_versions_have_moved_is_compared_with_the_last_pass(here, index, own_cache):
    here.scripts(uses="import labkit, random\nprint('score', labkit.ANSWER + random.random())")
    here.write(
        "lab.toml",
        f"""
        scenarios = ["uses.py"]
        backend = "local"
        compare = true
        requires = ["labkit", "protobuf<3.21"]
        [axes]
        tensorflow = "{OLD}"
        as_of = "today"
        device = "cpu"
        """,
    )
    index.publish("1.0.0", "ANSWER = 42")
    first = night(here).cell
    assert verdict(first) == "pass"
    assert any("not compared tonight" in note for note in first["notes"])

    index.publish("1.1.0", "ANSWER = 42")
    assert "Agrees with the night of" in night(here).cell["basis"]

    index.publish("1.2.0", "ANSWER = 41")
    moved = night(here)
    assert (verdict(moved.cell), changes(moved)) == ("mismatch", ["new_failure"])
    assert changes(night(here)) == ["still_failing"]
    assert verdict(here.tfmatrix("rerun", latest_run(here), "--json").cell) == "mismatch"
    assert (
        verdict(here.tfmatrix("report", latest_run(here), "--rejudge", "--json", "--out", "again").cell) == "mismatch"
    )
    answer = here.tfmatrix("why", latest_run(here), "--no-switches", "--json").json
    assert answer["kind"] == "mismatch", answer["text"]
