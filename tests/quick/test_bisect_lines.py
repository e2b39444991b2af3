"""The values that a bisection tries between two ends, and before a bad one."""

import pytest
from packaging.version import Version

from tfmatrix.plan.releases import Releases
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import File, Index, Project
from tfmatrix.workflows.bisect.lines import (
    FIRST_OF_A_MINOR,
    Catalogue,
    Line,
    Lines,
    catalogue_of,
    line_of_versions,
    strides_by_minor,
)


def parsed(*texts):
    return [Version(text) for text in texts]


RELEASES = Catalogue(parsed("2.0.0", "2.0.1", "2.1.0", "2.1.2", "2.2.0"), yanked=parsed("2.1.1"))
WITH_NIGHTLIES = Catalogue(
    parsed("2.0.0", "2.1.0.dev20200101", "2.1.0.dev20200102", "2.1.0", "2.2.0.dev20200103", "2.2.0.dev20200104")
)


@pytest.fixture
def lines(tmp_path):
    return Lines(Releases(Index(Context(tmp_path))), "cpu")


def test_a_line_runs_from_the_good_end_to_the_bad_in_either_order_of_time():
    forwards = line_of_versions("tensorflow", "2.0.1", "2.2.0", RELEASES)
    backwards = line_of_versions("tensorflow", "2.2.0", "2.0.1", RELEASES)
    assert forwards.values == ["2.0.1", "2.1.0", "2.1.2", "2.2.0"]
    assert backwards.values == forwards.values[::-1]


def test_yanked_releases_are_named_only_in_their_gap():
    line = line_of_versions("tensorflow", "2.0.0", "2.2.0", RELEASES)
    assert line.yanked_between("2.1.2", "2.1.0") == ["2.1.1"]
    assert line.yanked_between("2.0.1", "2.1.0") == []


def test_no_release_lies_between_two_nightlies():
    line = line_of_versions("tensorflow", "2.1.0.dev20200101", "2.2.0.dev20200104", WITH_NIGHTLIES)
    assert line.values[1:-1] == ["2.1.0.dev20200102", "2.2.0.dev20200103"]


def test_from_a_release_to_a_nightly_the_nightlies_begin_after_the_last_release():
    line = line_of_versions("tensorflow", "2.0.0", "2.2.0.dev20200104", WITH_NIGHTLIES)
    assert line.values[1:-1] == ["2.1.0", "2.2.0.dev20200103"]


def test_the_newest_patch_of_each_minor_is_a_landmark():
    line = line_of_versions("numpy", "2.0.0", "2.2.0", RELEASES)
    landmarks = [value for position, value in enumerate(line.values) if line.is_landmark(position)]
    assert landmarks == ["2.0.1", "2.1.2", "2.2.0"]


def test_a_change_is_likeliest_at_the_first_release_of_a_minor():
    line = line_of_versions("numpy", "2.0.0", "2.2.0", RELEASES)
    assert line.prior == [1, 1, FIRST_OF_A_MINOR, 1, FIRST_OF_A_MINOR]


def test_a_catalogue_has_final_releases_and_a_post_release_only_in_place_of_a_missing_one():
    names = ["1.0", "1.0.post1", "1.1rc1", "1.1.post1", "1.2"]
    files = [File(f"kit-{name}.tar.gz", name, url="", yanked=name == "1.2") for name in names]
    catalogue = catalogue_of(Project("kit", files))
    assert catalogue.usable == parsed("1.0", "1.1.post1")
    assert catalogue.yanked == parsed("1.2")


def test_days_are_tried_one_by_one(lines):
    assert lines.between("as_of", "2020-02-28", "2020-03-01").values == ["2020-02-28", "2020-02-29", "2020-03-01"]
    assert lines.between("as_of", "2020-03-01", "2020-02-28").values == ["2020-03-01", "2020-02-29", "2020-02-28"]


def test_cuda_has_no_patches_to_put_off(lines):
    line = lines.between("cuda", "11.0", "11.2")
    assert line.values[0] == "11.0"
    assert line.values[-1] == "11.2"
    assert set(line.prior) == {1}


@pytest.mark.parametrize(("key", "good", "bad"), [("env.A", "0", "9"), ("as_of", "release", "2020-01-01")])
def test_values_without_an_order_have_nothing_between_them(lines, key, good, bad):
    assert lines.between(key, good, bad) == Line([good, bad])


@pytest.mark.parametrize(
    ("start", "strides"),
    [
        ("1.10.0", ["1.9.1", "1.8.1", "1.6.1", "1.2.1", "1.0.1"]),
        ("1.4.0", ["1.3.1", "1.2.1", "1.0.1"]),
        ("1.1.0", ["1.0.1"]),
        ("1.0.1", []),
    ],
)
def test_strides_double_and_end_at_the_oldest_minor(start, strides):
    usable = [Version(f"1.{minor}.{patch}") for minor in range(11) for patch in (0, 1)]
    assert strides_by_minor(usable, Version(start)) == strides


def test_a_date_strides_back_from_a_month(lines):
    assert lines.strides("as_of", "2020-12-31")[:3] == ["2020-12-01", "2020-11-01", "2020-09-02"]
