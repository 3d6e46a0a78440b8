"""Reading a study file."""

from pathlib import Path

import pytest

from fairconn.errors import UsageError
from fairconn.settings.study_file import read_study_file


@pytest.fixture
def read(tmp_path):
    def read(text, level="group", encoding="utf-8"):
        (tmp_path / "study.toml").write_text(text, encoding=encoding)
        return read_study_file(tmp_path / "study.toml", level)

    return read


def test_each_level_gets_the_shared_keys_that_it_uses_and_its_own_table_wins(read):
    text = """
    nprocs = 2
    fd_thresh = 0.2
    folds = 5
    [group]
    nprocs = 8
    [participant]
    min_time = 100
    [grid]
    Model = ["krr", "svr"]
    """

    assert read(text, "participant") == {"nprocs": 2, "fd_thresh": 0.2, "min_time": 100}
    assert read(text, "group") == {"nprocs": 8, "folds": 5, "grid": {"model": ["krr", "svr"]}}


def test_keys_may_have_hyphens_capitals_and_a_byte_order_mark(read):
    assert read("Inner-Folds = 3", encoding="utf-8-sig") == {"inner_folds": 3}


def test_values_may_have_capitals_stray_spaces_and_numbers_for_text(read, tmp_path):
    lines = [" Fd-Thresh = 0.2", 'TARGETS = " iq "', "[Group]", 'Model = "KRR"', 'compare = [["dx", 1, 2]]']
    text = "\r\n".join(lines)

    assert read(text, "participant") == {"fd_thresh": 0.2}
    assert read(text, "group") == {"targets": ("iq",), "model": "krr", "compare": (("dx", "1", "2"),)}


def test_relative_paths_start_at_the_study_file(read, tmp_path):
    (tmp_path / "own.nii").touch()

    assert read('phenotypes = ["a.tsv", "/data/b.tsv"]')["phenotypes"] == (tmp_path / "a.tsv", Path("/data/b.tsv"))
    atlases = read('atlases = ["own.nii", "Schaefer100x7"]', "participant")["atlases"]
    assert atlases == (str(tmp_path / "own.nii"), "Schaefer100x7")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("flods = 5", "Did you mean 'folds'?"),
        ("[participant]\nfolds = 5", "no use for the key 'folds' where it stands"),
        ("[participant]\nfd_thresh = -1", "--fd-thresh must lie between"),
        ("inner-folds = 2\ninner_folds = 3", "sets one key twice"),
        ('group = "sex"', "Write [group] on a line of its own"),
        ("model = krr", "is not valid TOML"),
        ("fd_thresh = 0,2", "decimal point"),
        ('regionwise = "no"', "true or false"),
    ],
)
def test_a_mistake_is_named_with_the_file(read, text, words):
    with pytest.raises(UsageError) as raised:
        read(text)

    assert "study.toml" in raised.value.message
    assert words in raised.value.message


def test_another_encoding_is_named(read):
    with pytest.raises(UsageError, match="is not UTF-8 text"):
        read("folds = 5", encoding="utf-16")
