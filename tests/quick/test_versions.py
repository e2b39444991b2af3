"""Version expressions."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from tfmatrix.util import versions
from tfmatrix.util.errors import UserError

NAMES = "2.1.0 2.1.4 2.9.3 2.10.0 2.10.1 2.11.0 2.11.1 2.12.0 2.15.0 2.15.0.post1 2.15.1 2.16.0rc0 2.16.1 2.17.0rc1"
RELEASES = list(map(Version, NAMES.split()))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("2.10", "2.10.1"),
        ("2.1", "2.1.4"),
        ("v2.15", "2.15.1"),
        ("2.15.*", "2.15.1"),
        ("2.15.0", "2.15.0"),
        ("2.16.0-rc0", "2.16.0rc0"),
        ("latest", "2.16.1"),
        ("2.9..2.11", "2.9.3 2.10.1 2.11.0"),
        ("2.10.0..2.12.0", "2.10.0 2.10.1 2.11.0 2.12.0"),
        ("2.15.0..2.16", "2.15.0 2.15.1 2.16.1"),
        ("2.15..latest", "2.15.1 2.16.1"),
        ("2.11.1", "2.11.1"),
    ],
)
def test_an_expression_names_releases_and_leaves_out_yanked_ones_unless_exact(expression, expected):
    found = versions.select("tensorflow", expression, RELEASES, [Version("2.11.1")])
    assert " ".join(map(str, found)) == expected


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("2.16.0", "Did you mean 2.16.1"),
        ("2.99", "newest is 2.16.1"),
        ("2.15..2.9", "2.9..2.15"),
        ("2.9..2.99", "2.99"),
    ],
)
def test_an_unknown_version_names_a_real_one(expression, words):
    with pytest.raises(UserError, match=words):
        versions.select("tensorflow", expression, RELEASES)


@given(st.text("0123456789.v*-rc lates", max_size=14))
def test_any_text_gives_releases_in_order_or_a_users_error(expression):
    try:
        found = versions.select("tensorflow", expression, RELEASES)
    except UserError:
        return
    assert found
    assert found == sorted(found)
    assert set(found) <= set(RELEASES)


@pytest.mark.parametrize(
    ("expression", "value", "expected"),
    [
        ("2.1", "2.1.4", True),
        ("2.1", "2.10.0", False),
        ("2.16..", "2.16.0rc0", True),
        ("..2.15", "2.15.1", True),
        ("..2.15.0", "2.15.1", False),
        ("nightly", "2.17.0.dev20240301", True),
        ("nightly", "2.17.0", False),
        ("2.15", "gpu", False),
    ],
)
def test_whether_a_value_lies_in_an_expression(expression, value, expected):
    assert versions.matches(expression, value) is expected


@pytest.mark.parametrize(
    ("expression", "word"),
    [("2.15", "2.15"), ("2.12..2.16", "2.15"), ("2.15.0..2.16", "2.15.1"), ("latest", "latest"), ("2", "2")],
)
def test_a_release_is_followed_by_the_word_that_will_name_its_successor(expression, word):
    assert versions.followed(expression, "2.15.1") == word


def test_versions_and_numbers_sort_as_people_expect():
    shuffled = ["batch16", "2.10", "batch8", "2.9"]
    assert sorted(shuffled, key=versions.natural) == ["2.9", "2.10", "batch8", "batch16"]


def test_a_number_of_thousands_of_digits_is_no_version():
    with pytest.raises(UserError, match="is not a version"):
        versions.parse("1" * 5000)
