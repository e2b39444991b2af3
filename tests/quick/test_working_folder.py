"""What an attempt's working folder gets of the script's own."""

import os
from pathlib import Path

import pytest

from tfmatrix.watch.copying import overlay
from tfmatrix.watch.folder import LARGEST_COPY, MOST_IN_ONE_FOLDER, list_folder


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path.resolve() / "root"


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def write(folder, *names, text="text"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write_sparse(path, size):
    path.parent.mkdir(exist_ok=True)
    path.touch()
    os.truncate(path, size)


def listing_of(root, is_project=False, can_protect=True, skip=(), needed=()):
    return list_folder(root, is_project, can_protect, skip, needed)


def names(paths):
    return {str(path) for path in paths}


def test_the_folders_of_tools_and_skipped_ones_are_left_out(root):
    write(root, "a.py", "pkg/b.py", ".git/HEAD", "pkg/__pycache__/b.pyc", "env/pyvenv.cfg", "results/grid.json")
    listing = listing_of(root, is_project=True, skip={root / "results"})
    assert names(listing.copies) == {"a.py", "pkg/b.py"}
    assert names(listing.folders) == {".", "pkg"}
    assert listing.links == []


def test_hidden_files_are_copied_only_for_a_project_or_a_script_that_needs_them(root):
    write(root, ".env", ".tools/a.py")
    assert listing_of(root).copies == []
    assert names(listing_of(root, needed=[".tools/a.py"]).copies) == {".tools/a.py"}
    assert names(listing_of(root, is_project=True).copies) == {".env", ".tools/a.py"}


def test_ignored_files_are_linked_and_the_innermost_rule_decides(root):
    write(root, ".gitignore", text="*.csv\nlogs/\n")
    write(root, "data/.gitignore", text="!kept.csv\n")
    write(root, "a.csv", "data/b.csv", "data/kept.csv", "data/logs", "logs/deep/c.txt")
    listing = listing_of(root)
    assert names(listing.links) == {"a.csv", "data/b.csv", "logs/deep/c.txt"}
    assert names(listing.copies) == {"data/kept.csv", "data/logs"}


def test_a_gitignore_that_is_not_text_ignores_nothing(root):
    write(root, "a.py")
    (root / ".gitignore").write_bytes(b"*.py\n\xff\n")
    assert names(listing_of(root).copies) == {"a.py"}


def test_a_large_file_is_linked_only_where_the_original_can_be_protected(root):
    write_sparse(root / "large", LARGEST_COPY + 1)
    write_sparse(root / "small", LARGEST_COPY)
    assert names(listing_of(root).links) == {"large"}
    assert listing_of(root, can_protect=False).links == []


def test_the_budget_goes_to_python_files_and_then_to_what_is_nearest(root):
    for name in [*"bcdefghi", "z.py", "a/deep.py"]:
        write_sparse(root / name, LARGEST_COPY)
    assert names(listing_of(root).links) == {"i", "a/deep.py"}
    assert listing_of(root, is_project=True).links == []


def test_a_crowded_folder_is_one_link_unless_the_script_is_in_it(root):
    write(root, "images/a.py")
    for number in range(MOST_IN_ONE_FOLDER):
        os.link(root / "images/a.py", root / f"images/{number}.png")
    assert names(listing_of(root).links) == {"images"}
    assert Path("images/a.py") in listing_of(root, needed=["images/a.py"]).copies


def test_the_copy_is_writable_and_its_links_lead_to_where_the_cell_sees_their_targets(root, work):
    write(root, "a.py", "../elsewhere.csv")
    (root / "a.py").chmod(0o444)
    write_sparse(root / "pkg/large", LARGEST_COPY + 1)
    (root / "pkg/inner").symlink_to(root / "a.py")
    (root / "outer").symlink_to("../elsewhere.csv")
    (root / "dangling").symlink_to("../missing")

    listing = listing_of(root)
    assert listing.outside == {Path("outer"): root.parent / "elsewhere.csv"}
    listing.populate(work, "/originals/0", {Path("outer"): "/originals/1"})

    assert (work / "a.py").stat().st_mode & 0o200
    assert os.readlink(work / "pkg/large") == "/originals/0/pkg/large"
    assert os.readlink(work / "pkg/inner") == "../a.py"
    assert os.readlink(work / "outer") == "/originals/1"
    assert not (work / "dangling").is_symlink()


def test_a_file_that_goes_after_the_listing_is_passed_over(root, work):
    write(root, "a.py", "gone.tmp")
    listing = listing_of(root)
    (root / "gone.tmp").unlink()
    listing.populate(work, "", {})
    assert os.listdir(work) == ["a.py"]


def test_the_fingerprint_follows_a_copys_content_and_a_links_time(root):
    write(root, "a.py")
    write_sparse(root / "large", LARGEST_COPY + 1)
    listing = listing_of(root)
    first = listing.fingerprint()

    os.utime(root / "a.py", (1, 1))
    assert listing.fingerprint() == first

    write(root, "a.py", text="edit")
    edited = listing.fingerprint()
    assert edited != first

    os.utime(root / "large", (1, 1))
    assert listing.fingerprint() != edited


def test_an_overlay_never_writes_through_a_link(root, work, tmp_path):
    write(root, "a.txt", "data/b.txt", text="original")
    (work / "a.txt").symlink_to(root / "a.txt")
    (work / "data").symlink_to(root / "data")
    write(tmp_path / "made", "a.txt", "data/b.txt", text="made")

    overlay(tmp_path / "made", work)

    for name in ("a.txt", "data/b.txt"):
        assert (work / name).read_text() == "made"
        assert (root / name).read_text() == "original"


def test_an_overlays_link_replaces_a_file_or_a_folder(root, work):
    write(work, "file", "folder/inside")
    for name in ("file", "folder", "new"):
        (root / name).symlink_to("target")
    overlay(root, work)
    for name in ("file", "folder", "new"):
        assert os.readlink(work / name) == "target"
