"""A history's folder, its page, and the dates of its nights."""

import contextlib
import dataclasses
import datetime
import gc
import re

import pytest

from made_up_nights import live
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.nightly import clock
from tfmatrix.workflows.nightly.history import History
from tfmatrix.workflows.nightly.page import render_index


@pytest.fixture
def history(tmp_path):
    return History(tmp_path)


def nights_with_runs(names):
    (night,) = live(".").nights
    return [dataclasses.replace(night, created=f"{place:04}", run=name) for place, name in enumerate(names)]


def test_a_history_keeps_a_year_of_nights(history):
    names = [str(number) for number in range(370)]
    nights = nights_with_runs(names)
    for night in nights:
        history.save(night)
    history.prune(nights, retain=30, needed={"1"})
    kept = [night.run for night in history.nights(pytest.fail)]
    assert kept == ["1", *names[5:]]


def test_retention_spares_the_newest_runs_the_needed_ones_and_the_users_folders(history):
    needed, old, newest, unfinished = (f"2026120{day}-030000-night" for day in range(1, 5))
    runs = history.runs_of("desk")
    for name in (needed, old, newest, unfinished, "00-my-notes"):
        (runs / name).mkdir(parents=True)
    history.prune(nights_with_runs([needed, old, newest]), retain=1, needed={needed})
    assert {folder.name for folder in runs.iterdir()} == {needed, newest, unfinished, "00-my-notes"}


def test_a_folder_of_other_files_is_refused(history):
    (history.folder / "index.html").write_text("mine")
    with pytest.raises(UserError, match="would overwrite"):
        history.check()


def test_a_host_never_overlaps_itself_and_never_waits_for_another(history):
    with contextlib.ExitStack() as claims:
        claims.enter_context(history.claimed("a"))
        claims.enter_context(history.claimed("b"))
        with pytest.raises(UserError, match="of a is still going"):
            claims.enter_context(history.claimed("a"))


@pytest.mark.parametrize("was_enabled", [True, False])
def test_loading_a_history_pauses_the_collector_and_leaves_it_as_it_was(history, was_enabled):
    history.nights_of("desk").mkdir(parents=True)
    (history.nights_of("desk") / "damaged.json").write_text("{")

    def interrupt(warning):
        assert not gc.isenabled()
        raise KeyboardInterrupt

    if not was_enabled:
        gc.disable()
    try:
        with pytest.raises(KeyboardInterrupt):
            history.nights(interrupt)
        assert gc.isenabled() == was_enabled
    finally:
        gc.enable()


def test_the_page_has_a_band_for_each_stretch_of_one_verdict(history):
    page = render_index(history, live("...F").nights)
    bands = re.findall(r'<rect class="(\w+)" x="([\d.]+)" y="\d+" width="([\d.]+)"', page)
    assert bands == [("pass", "0.0", "180.0"), ("fail", "180.0", "60.0")]
    assert "pass from 2026-12-01, for 3 nights" in page
    assert "since 2026-12-04" in page


def test_the_page_links_only_the_runs_that_are_still_kept(history):
    nights = live("..").nights
    kept = history.run_of(nights[1]).folder
    kept.mkdir(parents=True)
    (kept / "grid.html").touch()
    links = re.findall(r'href="(runs/.*?)"', render_index(history, nights))
    assert set(links) == {"runs/desk/2/grid.html"}


def night_dated(**from_now):
    (night,) = live(".").nights
    created = datetime.datetime.now(datetime.UTC) + datetime.timedelta(**from_now)
    return dataclasses.replace(night, created=created.isoformat(timespec="milliseconds"))


def test_a_clock_that_was_put_back_a_little_refuses_nothing_and_keeps_the_order():
    yesterday, just_now, tomorrow = night_dated(days=-1), night_dated(minutes=5), night_dated(days=1)
    assert clock.in_the_future([yesterday, just_now, tomorrow]) == [tomorrow]
    assert clock.date_after([just_now]) > just_now.created
    assert night_dated(hours=-1).created < clock.date_after([yesterday]) < just_now.created


def test_an_unfinished_run_from_the_future_is_kept_and_pushes_no_other_out(history):
    names = ["20261201-030000-night", "20261202-030000-night", "20991201-030000-night"]
    for name in names:
        (history.runs_of("desk") / name).mkdir(parents=True)
    history.prune(nights_with_runs([names[1]]), retain=2, needed=set())
    assert sorted(folder.name for folder in history.runs_of("desk").iterdir()) == names


def test_setting_aside_a_night_of_the_same_name_again_overwrites_nothing(history):
    night = night_dated(days=1)
    for _ in range(2):
        history.save(night)
        history.set_aside([night])
    assert history.nights(pytest.fail) == []
    assert len(list(history.folder.glob("set-aside/desk/*/*.json"))) == 2
