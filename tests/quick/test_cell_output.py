"""Logging and reading what a cell prints."""

import pytest

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.matrix import Options
from tfmatrix.store.attempt_files import read_output
from tfmatrix.watch.capped_log import HEAD_BYTES, TAIL_BYTES
from tfmatrix.watch.output import LONGEST_LINE, Output


@pytest.fixture
def output_of(tmp_path):
    def follow(*chunks, is_suite=False, **options):
        output = Output(tmp_path / "output.log", Options(**options), is_suite)
        output.follow(chunks)
        output.finish()
        return output

    return follow


def own_lines(output):
    return [line.text for line in output.new_lines.take() if line.is_own]


def losses(output):
    return [printed.loss for printed in output.losses]


def test_the_log_has_the_very_bytes_and_the_text_replaces_those_that_are_not_utf_8(output_of, tmp_path):
    output = output_of(b"one\r\n\xff", b"two")
    assert (tmp_path / "output.log").read_bytes() == b"one\r\n\xfftwo"
    assert output.finish() == "one\r\n\ufffdtwo"


def test_a_flood_keeps_its_start_and_its_end(output_of, tmp_path):
    head = b"h" * HEAD_BYTES
    tail = b"t" * TAIL_BYTES
    output = output_of(head[:-1], b"h" + b"m" * 1234, tail)
    gap = b"\n[tfmatrix left out 1,234 bytes of output here]\n"
    assert (tmp_path / "output.log").read_bytes() == head + gap + tail
    assert output.finish() == read_output(tmp_path)


def test_output_that_just_fits_is_kept_whole(output_of, tmp_path):
    output_of(b"x" * (HEAD_BYTES + TAIL_BYTES))
    assert (tmp_path / "output.log").stat().st_size == HEAD_BYTES + TAIL_BYTES


def test_a_log_that_cannot_be_written_is_an_error(tmp_path):
    output = Output(tmp_path / "missing/output.log", Options())
    output.follow([b"text"])
    with pytest.raises(FileNotFoundError):
        output.finish()
    with pytest.raises(FileNotFoundError):
        output.raise_if_unwritable()


def test_lines_are_joined_across_chunks_and_split_where_a_bar_redraws(output_of):
    output = output_of(b"zero\nfir", b"st\n1/3\r2/3\x08\x08\x08", b"3/3")
    assert own_lines(output) == [b"zero", b"first", b"1/3", b"2/3", b"3/3"]


def test_a_line_is_new_once_and_is_taken_once(output_of):
    output = output_of(b"a\na\nb\n", b"a\n")
    assert own_lines(output) == [b"a", b"b"]
    assert output.new_lines.take() == []


def test_a_line_that_never_ends_is_read_in_pieces(output_of):
    piece = b"x" * (LONGEST_LINE + 1)
    assert own_lines(output_of(piece, b"rest\n")) == [piece, b"rest"]


@pytest.mark.parametrize(
    ("line", "is_own"),
    [
        (b"2024-05-01 10:00:00.123: I tensorflow/core/loader.cc:4] opened", False),
        (b"I0000 00:00:1714.1 service.cc:145] XLA is ready", False),
        (b"UserWarning: this is deprecated", False),
        (b"ERROR: no such file", False),
        (b"2024-05-01 10:00:00 epoch 3", True),
        (b"test error 0.12", True),
    ],
)
def test_logging_is_told_from_the_scripts_own_lines(output_of, line, is_own):
    (new_line,) = output_of(line + b"\n").new_lines.take()
    assert new_line.is_own == is_own


def test_every_printed_loss_counts_even_if_it_repeats_or_is_coloured(output_of):
    output = output_of(b"loss 2\nloss 2\nsaved\nloss \x1b[31m0.5\x1b[0m", loss="loss")
    assert losses(output) == [2, 2, 0.5]


def test_the_first_forbidden_line_is_quoted(output_of):
    output = output_of(b"fine\n  first BAD  \nsecond BAD\n", fail_if=("WORSE", "BAD"))
    assert output.forbidden_line == "first BAD"


def test_output_without_the_pattern_has_no_forbidden_line(output_of):
    assert output_of(b"not bad\n", fail_if=("BAD",)).forbidden_line is None


def test_a_forbidden_line_belongs_to_the_test_that_printed_it_and_a_tests_name_is_not_searched(output_of):
    printed = b"t.py::test_BAD PASSED\nt.py::test_a[x y] BAD\nt.py::test_b \nBAD\nt.py::test_c \nBAD\n"
    output = output_of(printed, is_suite=True, fail_if=("BAD",))
    assert output.forbidden_in_tests == {"t.py::test_a[x y]": "BAD", "t.py::test_b": "BAD", "t.py::test_c": "BAD"}


def test_a_pattern_that_never_finishes_is_given_up_and_the_log_goes_on(output_of, tmp_path):
    with pytest.raises(CellError, match="takes too long"):
        output_of(b"a" * 60 + b"!\n", b"later\n", loss="(a+)+$")
    assert (tmp_path / "output.log").read_bytes().endswith(b"later\n")


def test_a_repeat_inside_a_repeat_works_where_it_finishes(output_of):
    assert output_of(b"b\nbaaa\n", fail_if=("(a+)+$",)).forbidden_line == "baaa"
