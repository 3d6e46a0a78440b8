"""Finding the table in a file, however people save it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairconn.errors import InputError
from fairconn.io.phenotypes import PhenotypeTables, Visit
from fairconn.settings.group import Phenotypes
from tests.io.helpers import refused
from tests.io.phenotypes.helpers import CLEAN, VISITS, load

SAVINGS = {
    "clean": CLEAN,
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "European Excel": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "title and notes": "Scores, wave 1,,\n\n,,\n" + CLEAN.replace("\nsub-02", "\n,,\n\nsub-02") + "\nExported today\n",
    "case and spaces": " Participant ID , SCORE,site\nsub-01,1.5,NA\nsub-02,-20.25, rome \nSUB-003,,Rome\n",
    "spreadsheet's cells": 'participant_id,score,site\n1,"1,5",NA\n2,"\N{MINUS SIGN}20,25",Rome\n3,#N/A,Rome\n',
    "ABCD": CLEAN.replace("\n", "\nThe NDAR Global Unique Identifier,A score,A site\n", 1).replace("sub-0", "NDAR_INV"),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_saving_gives_the_clean_result(tmp_path, saving):
    tables = load(tmp_path, SAVINGS[saving])
    np.testing.assert_array_equal(tables.numbers("score", VISITS), [1.5, -20.25, np.nan])
    assert list(tables.variable("site", VISITS)) == ["NA", "Rome", "Rome"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1.5", "1,5"), "Line 2 .* has 4 cells"),
        (CLEAN.replace("site", "score"), "2 columns named"),
        (CLEAN.replace("participant_id", "who"), "--id-column"),
        (CLEAN.replace("Rome", '"Rome', 1), "quotation mark"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("", "empty"),
    ],
)
def test_a_table_that_is_unclear_is_named(tmp_path, content, message):
    with refused(message):
        load(tmp_path, content).numbers("score", VISITS)


@given(st.text('id,;\t\n"x1.-e ', max_size=40))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    try:
        column = load(tmp_path_factory.getbasetemp(), "id,x\n" + text).variable("x", VISITS)
    except InputError as error:
        assert "table.csv" in error.message or "'x'" in error.message
    else:
        assert len(column) == 3


def test_only_the_shifted_columns_of_abide_2_are_refused(data):
    path = data / "phenotypes/abide2/ABIDEII_Composite_Phenotypic.csv"
    tables = PhenotypeTables(path.parent, Phenotypes(phenotypes=[path]))
    expected = pd.read_csv(path, usecols=["SUB_ID", "AGE_AT_SCAN "], dtype={"SUB_ID": str})
    visits = [Visit(identifier) for identifier in expected["SUB_ID"]]

    np.testing.assert_allclose(tables.numbers("AGE_AT_SCAN", visits), expected["AGE_AT_SCAN "])
    with refused("'EYE_STATUS_AT_SCAN'.*pushed the later cells"):
        tables.categories("EYE_STATUS_AT_SCAN", visits)
