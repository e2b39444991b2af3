"""Units, and reading and removing files."""

import pytest

from tfmatrix.util import files, units
from tfmatrix.util.errors import UserError


@pytest.mark.parametrize(("text", "count"), [("512M", 2**29), (" 1.5 GiB", 3 * 2**29), ("2kb", 2048), ("0", 0)])
def test_a_size_is_read_in_powers_of_two(text, count):
    assert units.parse_size(text, needs_unit=True) == count


@pytest.mark.parametrize("text", ["", "8", "-1G", "8X", "9" * 400 + "G"])
def test_what_is_no_size_is_a_users_error(text):
    with pytest.raises(UserError, match="is not a size"):
        units.parse_size(text, needs_unit=True)


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("90s", 90), ("1.5 min", 90), ("30m", 1800), ("2H", 7200)])
def test_a_duration_is_read_as_seconds(text, seconds):
    assert units.parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["0", "2d", ""])
def test_what_is_no_duration_is_a_users_error(text):
    with pytest.raises(UserError, match="is not a length of time"):
        units.parse_duration(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_users_file_is_read_in_any_unicode_encoding(tmp_path, encoding):
    path = tmp_path / "requirements.txt"
    path.write_bytes("# café\r\nnumpy\r\n".encode(encoding))
    assert files.read_text(path) == "# café\nnumpy\n"


def test_a_file_in_another_encoding_is_refused_at_its_line(tmp_path):
    path = tmp_path / "requirements.txt"
    path.write_bytes("numpy\n# café\n".encode("latin-1"))
    with pytest.raises(UserError, match=r"requirements\.txt:2 is not UTF-8"):
        files.read_text(path)


def test_a_tree_is_removed_despite_its_permissions_and_no_link_is_followed(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "data").touch()
    closed = tmp_path / "tree/closed"
    closed.mkdir(parents=True)
    (closed / "link").symlink_to(outside)
    closed.chmod(0o500)

    files.remove_tree(tmp_path / "tree")
    assert not (tmp_path / "tree").exists()
    assert (outside / "data").exists()
