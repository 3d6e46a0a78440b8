"""The phenotype tables of BIDS datasets, and their sidecars."""

import numpy as np
import pandas as pd
import pytest

from fairconn.io.phenotypes import PhenotypeTables, Visit
from fairconn.models.spelling import find_level, participant_key
from fairconn.settings.group import Phenotypes
from tests import scans
from tests.helpers import read_tsv
from tests.io.helpers import refused


def words_of(column):
    """Each cell's words in lower case, and none for a missing cell."""
    texts = column.fillna("").str.lower().str.strip()
    return list(texts.str.split())


@pytest.mark.parametrize("dataset", ["ds000221", "ds001486", "ds004169", "ds004856"])
def test_real_bids_tables_equal_pandas(data, dataset):
    folder = data / "phenotypes" / dataset
    for path in folder.rglob("*.tsv"):
        sessions = [path.parent.name] if "ses-" in path.parent.name else []
        tables = PhenotypeTables(folder, Phenotypes(), sessions)
        expected = read_tsv(path)
        visits = [Visit(participant_key(identifier)) for identifier in expected["participant_id"]]
        for name, column in expected.items():
            if pd.api.types.is_numeric_dtype(column):
                np.testing.assert_allclose(tables.numbers(name, visits), column)
            else:
                expected_words = [[] if words == ["n/a"] else words for words in words_of(column)]
                assert words_of(tables.categories(name, visits)) == expected_words


def test_a_real_sidecar_makes_codes_a_category_and_labels_them(data):
    tables = PhenotypeTables(data / "phenotypes/ds004856", Phenotypes())
    race = tables.variable("Race", [Visit(participant) for participant in tables.spellings])
    assert race.dtype == object
    assert find_level("black/african american", race.dropna(), tables.level_labels("Race")) == "2"


def test_a_file_that_is_no_table_matters_only_when_a_column_is_missing(tmp_path):
    scans.save_table(tmp_path / "participants.tsv", {"participant_id": ["sub-1"], "age": [30]})
    scans.save_table(tmp_path / "phenotype/scores.tsv", {"who": ["sub-1"], "iq": [100]})
    tables = PhenotypeTables(tmp_path, Phenotypes())
    assert list(tables.numbers("age", [Visit("1")])) == [30]
    with refused("There is no column 'iq'.*scores.tsv has no ID column"):
        tables.numbers("iq", [Visit("1")])


@pytest.mark.parametrize("name", ["participants.tsv", "participants.json", "phenotype/scores.tsv"])
def test_a_link_to_nothing_is_never_passed_over(tmp_path, name):
    scans.save_table(tmp_path / "participants.tsv", {"participant_id": ["sub-1"], "age": [30]})
    (tmp_path / "phenotype").mkdir()
    (tmp_path / name).unlink(missing_ok=True)
    (tmp_path / name).symlink_to("annex/gone")
    with refused(f"{name} is a link to annex/gone"):
        PhenotypeTables(tmp_path, Phenotypes())


def test_a_sessions_file_gives_each_scan_its_own_value(tmp_path):
    (tmp_path / "participants.tsv").write_text("participant_id\tage\tsex\nsub-1\t10\tF\nsub-2\t20\tM\nsub-3\t30\tM\n")
    files = {
        "sub-1": "session_id\tage\nses-a\t10.5\nses-b\t13.5\nses-c\tn/a\n",
        "sub-2": "session_id\nses-a\n",
        "sub-3": "acq_time\tsession_id\tage\nn/a\tses-a\t31\n",
    }
    for name, text in files.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}_sessions.tsv").write_text(text)
    visits = [Visit("1", "a"), Visit("1", "b"), Visit("1", "c"), Visit("2", "a"), Visit("3", "a")]

    tables = PhenotypeTables(tmp_path, Phenotypes())

    np.testing.assert_array_equal(tables.numbers("age", visits), [10.5, 13.5, np.nan, 20, 31])
    assert list(tables.categories("sex", visits)) == ["F", "F", "F", "M", "M"]
