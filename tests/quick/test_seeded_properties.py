"""Seeded properties of ranges of versions, and of stored records."""

import dataclasses
import typing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from tfmatrix.model.attempt import Attempt, Comparison
from tfmatrix.model.bisection import Bisection
from tfmatrix.model.grid import Grid
from tfmatrix.model.lock import Lock
from tfmatrix.model.news import Night, StoredNews
from tfmatrix.model.plan import EnvironmentSpec, Plan
from tfmatrix.store import formats
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError

RELEASES = st.builds("{}.{}.{}".format, st.integers(1, 2), st.integers(0, 12), st.integers(0, 3)).map(Version)
SPELLINGS = st.sampled_from(["{}.{}", "v{}.{}", "{}.{}.*", " {}.{} "])
PLAIN_VALUES = {int: st.integers(1, 100), float: st.floats(1e-9, 1e9), str: st.text(max_size=6)}


@given(st.lists(RELEASES, min_size=1, unique=True), st.data())
def test_a_range_is_the_newest_patch_of_each_minor_however_its_ends_are_written(releases, data):
    newest_of_minor = {release.release[:2]: release for release in sorted(releases)}
    minors = st.sampled_from(list(newest_of_minor))
    low, high = sorted([data.draw(minors), data.draw(minors)])
    written = data.draw(SPELLINGS).format(*low) + ".." + data.draw(SPELLINGS).format(*high)

    expected = [release for minor, release in newest_of_minor.items() if low <= minor <= high]
    assert versions.select("it", written, releases) == expected
    for release in expected:
        followed = versions.followed(written, str(release))
        assert versions.select("it", followed, releases) == [release]


def values_of(shape):
    """Any value of a stored type. Hypothesis would leave each field that has a default at that default."""
    if dataclasses.is_dataclass(shape):
        return records_of(shape)
    origin = typing.get_origin(shape)
    inner = typing.get_args(shape)
    if origin is typing.Annotated and inner[0] is float:
        bounds = inner[1]
        return st.floats(bounds.gt or 1e-9, bounds.le, exclude_min=True)
    if origin is typing.Annotated:
        return values_of(inner[0])
    if origin is tuple and inner[-1] is ...:
        return st.lists(values_of(inner[0]), max_size=2).map(tuple)
    if origin is tuple:
        return st.tuples(*map(values_of, inner))
    if origin is dict:
        return st.dictionaries(*map(values_of, inner), max_size=2)
    if origin is typing.Literal:
        return st.sampled_from(inner)
    if inner:
        return st.one_of(*map(values_of, inner))
    if shape in PLAIN_VALUES:
        return PLAIN_VALUES[shape]
    return st.from_type(shape)


def records_of(shape):
    hints = typing.get_type_hints(shape, include_extras=True)
    fields = {name: values_of(hint) for name, hint in hints.items() if name != "format"}
    if shape is EnvironmentSpec:  # It comes from only one of these.
        sources = [{name: fields.pop(name)} for name in ("tensorflow", "image", "interpreter")]
        return st.one_of([st.builds(shape, **fields, **source) for source in sources])
    return st.builds(shape, **fields)


@pytest.mark.parametrize("shape", [Attempt, Comparison, Lock, Plan, Grid, Bisection, Night, StoredNews])
def test_a_record_comes_back_whole_and_a_cut_one_is_refused(tmp_path, shape):
    path = tmp_path / "record.json"
    stored_format = formats.JsonFormat(shape)

    @settings(max_examples=15)
    @given(record=values_of(shape), data=st.data())
    def check(record, data):
        stored_format.write(path, record)
        assert stored_format.read(path) == record

        stored = path.read_bytes()
        length = data.draw(st.integers(0, len(stored) - 2))
        path.write_bytes(stored[:length])
        with pytest.raises(UserError, match="damaged"):
            stored_format.read(path)

    check()
