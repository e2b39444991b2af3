"""Real nights, and `diff`."""

import json
import shutil
import signal

import pytest

from servers import Webhook
from support import OLD, SAMPLES, finish, verdict, wait_until
from tfmatrix.store.run import Run

MOODY = """
    import os, sys, tempfile
    tempfile.mkstemp(dir="state", prefix="try")
    mood, tries = open("state/mood").read().strip(), len(os.listdir("state"))
    if mood == "broken" or (mood == "flaky" and tries % 2):
        sys.exit("<b>&</b> <!channel> ``` went wrong")
"""


def night(here, *flags, **options):
    return here.tfmatrix("nightly", "lab.toml", "--out", "history", "--json", *flags, **options)


def changes(ran):
    return [(cell["news"]["change"], cell["news"]["is_new"]) for cell in ran.cells]


@pytest.fixture
def hook():
    with Webhook() as server:
        yield server


@pytest.fixture
def lab(here):
    here.scripts(moody=MOODY)
    here.write("state/mood", "fine")
    here.write(
        "lab.toml", 'scenarios = ["moody.py"]\nbackend = "local"\ndata = ["state:rw"]\n[axes]\ntensorflow = "1.14"'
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
    assert (healthy.code, changes(healthy), hook.texts) == (0, [("passing", False)] * 2, []), healthy.err

    index.publish("1.1.0", "ANSWER = 41")
    index.publish("1.2.0", "ANSWER = 41")
    broken = night(here, *flags)
    assert (broken.code, changes(broken)) == (1, [("new_failure", True), ("passing", False)]), broken.err
    cell = broken.of("uses")
    assert (cell["attempts"], cell["failures"], broken.of("other")["attempts"]) == (3, 3, 1)
    assert cell["news"]["differences"] == [{"name": "labkit", "before": "1.0.0", "after": "1.2.0"}]
    assert [(c["axis"], c["good"], c["bad"]) for c in cell["news"]["culprits"]] == [("labkit", "1.0.0", "1.1.0")]
    assert "At fault: labkit, from 1.0.0 (good) to 1.1.0 (bad)." in hook.texts[0]
    assert json.loads((here.path / "history/latest/grid.json").read_text()) == broken.json

    index.publish("1.3.0", "ANSWER = 42")
    fixed = night(here, *flags)
    assert (fixed.code, changes(fixed)) == (0, [("fixed", True), ("passing", False)])
    assert (len(hook.texts), "Fixed: uses" in hook.texts[1]) == (2, True)

    first, second, third = sorted(here.path.glob("history/runs/*/*"))
    worse, better = here.tfmatrix("diff", first, second, "--json"), here.tfmatrix("diff", second, "history/latest")
    assert (worse.code, [c["scenario"] for c in worse.json["new_failures"]], worse.json["fixed"]) == (1, ["uses"], [])
    assert (better.code, "labkit 1.2.0 to 1.3.0" in better.out, "1 fixed, 1 unchanged." in better.out) == (
        0,
        True,
        True,
    )
    assert (here.path / "history/latest").resolve() == third


def test_only_what_is_new_is_told_and_a_failed_post_is_sent_later(lab, hook):
    env = {"TFMATRIX_WEBHOOK": f"{hook.url}/secret"}
    assert night(lab, env=env).code == 0
    lab.write("state/mood", "broken")
    lab.scripts(moody=MOODY + "    # edited")
    hook.status = 503
    broken = night(lab, "--bisect", env=env)
    assert (broken.code, "webhook failed" in broken.err, "secret" in broken.err) == (1, True, False)
    assert [each["name"] for each in broken.cell["news"]["differences"]] == ["script moody.py"]
    assert "nothing to bisect" in broken.cell["news"]["bisection"]
    hook.status = 200
    for _ in range(2):
        still = night(lab, env=env)
        assert (still.code, changes(still), still.cell["attempts"]) == (0, [("still_failing", False)], 1)
    (text,) = hook.texts
    assert ("Newly failing: moody" in text, "<" in text, text.count("```")) == (True, False, 2)
    page = (lab.path / "history/index.html").read_text()
    assert ("&lt;b&gt;" in page, "<b>" in page, "still failing" in page) == (True, False, True)


def test_a_failure_that_does_not_repeat_is_flaky_and_no_new_failure(lab):
    night(lab)
    lab.write("state/mood", "flaky")
    ran = night(lab)
    assert (ran.code, verdict(ran.cell), changes(ran)) == (0, "flaky exit", [("flaky", True)])
    lab.write("state/mood", "fine")
    assert changes(night(lab)) == [("flaky", False)]


def test_a_cell_keeps_its_history_when_its_version_moves_and_a_budget_ends_a_bisection(lab):
    night(lab)
    lab.write("state/mood", "broken")
    ran = night(lab, "--tf", "2.15", "--bisect", "--budget", "0.01")
    news = ran.cell["news"]
    assert (ran.code, news["differences"][0]) == (1, {"name": "tensorflow", "before": OLD, "after": "2.15.1"})
    assert "--budget ran out" in news["bisection"]
    assert "--good tensorflow=1.14.0 --bad tensorflow=2.15.1 moody.py" in news["bisection"]


def test_retention_keeps_the_last_pass_of_what_fails_and_nothing_of_the_users_goes(lab):
    night(lab, "--host", "a")
    lab.write("history/runs/a/00-my-notes/note.txt", "mine")
    lab.write("state/mood", "broken")
    made = [(lab.path / "history/latest").resolve()]
    for _ in range(3):
        ran = night(lab, "--host", "a", "--retain", 1)
        made.append((lab.path / "history/latest").resolve())
    assert [folder.exists() for folder in made] == [True, True, False, True]
    assert (ran.cell["news"]["differences"], len(list(lab.path.glob("history/nights/a/*.json")))) == ([], 4)
    assert (lab.path / "history/runs/a/00-my-notes/note.txt").exists()


def test_hosts_share_a_folder_and_one_grid_and_a_host_never_overlaps_itself(lab):
    lab.write(
        "waits.py",
        "import os, time\nopen('state/started', 'w').close()\nwhile True: print(time.time()); time.sleep(0.2)",
    )
    assert night(lab, "--host", "a").code == 0
    running = lab.start("nightly", "lab.toml", "waits.py", "--out", "history", "--host", "a", "--json")
    try:
        wait_until((lab.path / "state/started").exists)
        refused = night(lab, "--host", "a")
        lab.write("state/mood", "broken")
        other = night(lab, "--host", "b/../é")
    finally:
        running.send_signal(signal.SIGINT)
    assert (finish(running).code, refused.code, "still going" in refused.err, other.code) == (130, 2, True, 1)
    assert len(list(lab.path.glob("history/nights/*/*.json"))) == 2
    since = lab.tfmatrix("diff", min(lab.path.glob("history/runs/a/*")), "history", "--json").json
    assert ([cell["axes"]["host"] for cell in since["new_failures"]], since["unchanged"]) == (["b/../é"], 1)
    shared = json.loads((lab.path / "history/grid.json").read_text())
    assert [(cell["axes"]["host"], cell["status"]) for cell in shared["cells"]] == [("a", "pass"), ("b/../é", "fail")]


def test_a_night_that_cannot_run_is_posted(lab, hook):
    lab.write("lab.toml", "[axes")
    ran = night(lab, "--host", "desk", "--webhook", hook.url)
    (text,) = hook.texts
    assert (ran.code, "The night on desk could not run" in text, "lab.toml" in text) == (2, True, True)
    hook.status = 404
    ran = night(lab, "--webhook", f"{hook.url}/secret")
    assert (ran.code, "webhook failed" in ran.err, "lab.toml" in ran.err, "secret" in ran.err) == (2, True, True, False)


def test_a_damaged_night_and_a_copied_history_stop_nothing(lab):
    night(lab)
    next(lab.path.glob("history/nights/*/")).joinpath("zz.json").write_text("{")
    (lab.path / "history").rename(lab.path / "elsewhere")
    shutil.copytree(lab.path / "elsewhere", lab.path / "history")  # this follows the link, as a CI's archive may
    ran = night(lab)
    assert (ran.code, "zz.json is damaged" in ran.err, (lab.path / "history/latest").is_symlink()) == (0, True, True)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--webhook", "hooks.example/x"], "https://"),
        (["--budget", "5m"], "Add --bisect"),
        (["--bisect", "--budget", "soon"], "30m"),
        (["--out", "site"], "would overwrite"),
    ],
)
def test_wrong_input_is_refused_before_anything_runs(lab, flags, words):
    lab.write("site/index.html", "mine")
    ran = night(lab, *flags)
    assert (ran.code, words in ran.err, (lab.path / "history").exists()) == (2, True, False)


def test_a_history_of_format_1_goes_on(here):
    shutil.unpack_archive(SAMPLES / "history-1.zip", here.path)
    assert Run(sorted(here.path.glob("history/runs/lab/*"))[1]).news().popitem()[1].culprits[0].axis == "h5py"
    here.scripts(saved_model_reload="raise SystemExit(1)")
    here.write("lab.toml", 'scenarios = ["saved_model_reload.py"]\nbackend = "local"\n[axes]\ntensorflow = "1.14"')
    ran = night(here, "--host", "lab", "--device", "cpu")
    assert (changes(ran), ran.cell["news"]["last_pass"][:10]) == ([("new_failure", True)], "2026-12-25")
    assert {"name": "h5py", "before": "2.10.0", "after": "2.9.0"} in ran.cell["news"]["differences"]
