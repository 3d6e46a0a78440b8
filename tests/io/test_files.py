"""Writing files whole or not at all, cells that are safe in a spreadsheet, and telling when a file has changed."""

import errno
import os

import pytest

from fairconn.io.files import atomic, checksum, fingerprint, restore_cell, safe_cell, safe_name
from tests.io.helpers import keeping_size_and_time


def test_a_failed_write_keeps_the_old_file_and_names_it(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(OSError) as caught, atomic(path) as partial:
        partial.write_text("half of the new")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert caught.value.filename == str(path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_an_input_that_fails_during_a_write_is_the_file_that_is_named(tmp_path):
    with pytest.raises(FileNotFoundError) as caught, atomic(tmp_path / "result.txt"):
        (tmp_path / "input.txt").read_text()
    assert caught.value.filename == str(tmp_path / "input.txt")


@pytest.mark.parametrize(("text", "cell"), [("=1+1", "'=1+1"), ("-a", "'-a"), ("-1.5", "-1.5"), ("'a", "'a")])
def test_only_a_formula_is_marked_and_it_comes_back(text, cell):
    assert safe_cell(text) == cell
    assert restore_cell(cell) == text


def test_different_texts_get_different_file_names():
    names = [safe_name(text) for text in ("a-b", "a b", "a/b", "", "/")]
    assert names[0] == "a-b"
    assert len(set(names)) == len(names)
    assert not any("/" in name for name in names)


def test_a_checksum_follows_the_content_and_a_fingerprint_the_time(tmp_path):
    path = tmp_path / "input.txt"
    path.write_text("one")
    first_checksum = checksum(path)
    first_fingerprint = fingerprint([path])
    with keeping_size_and_time(path):
        path.write_text("two")
    assert checksum(path) != first_checksum
    assert fingerprint([path]) == first_fingerprint

    path.write_text("one")
    os.utime(path, (0, 0))
    assert checksum(path) == first_checksum
    assert fingerprint([path]) != first_fingerprint
