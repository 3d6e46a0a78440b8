"""Finding the table in a file, however people save it."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairconn.errors import InputError
from fairconn.io.phenotypes import PhenotypeTables, Visit, grids, packed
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


def test_shifted_cells_are_refused_at_a_line_that_is_shifted(tmp_path):
    content = "participant_id,drug,note,score,\n1, none,a,1.5,\n2,one,first, second,2\n3,none,b,3,\n"
    with refused("on line 3 and others"):
        load(tmp_path, content).numbers("score", VISITS)


@pytest.mark.parametrize("saving", SAVINGS)
def test_packed_rows_give_the_clean_result(tmp_path, monkeypatch, saving):
    monkeypatch.setattr(packed, "_MOST_LOOSE_CELLS", 0)
    test_every_saving_gives_the_clean_result(tmp_path, saving)


@given(st.lists(st.lists(st.text("a,\x1f\n\N{MINUS SIGN}", max_size=3), max_size=4), max_size=4))
def test_packing_changes_no_cell(rows):
    _, *collected = packed.collect_rows([[""] * 10**6, *rows])
    assert [list(row) for row in collected] == rows
    assert [[row[position] for position in range(len(row))] for row in collected] == rows


def numbered_table(n_people, n_columns):
    lines = [",".join(["participant_id", *(f"x{number}" for number in range(n_columns))])]
    lines += [f"{person}" + f",{person}.25" * n_columns for person in range(1, n_people + 1)]
    return "\n".join(lines).encode()


def test_a_line_may_be_longer_than_the_csv_module_allows_a_cell_to_be(tmp_path):
    assert load(tmp_path, numbered_table(3, 30_000)).numbers("x29999", VISITS).tolist() == [1.25, 2.25, 3.25]


def test_a_large_table_takes_about_the_memory_of_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "_MOST_LOOSE_CELLS", 0)
    monkeypatch.setattr(grids, "_CHARACTERS_TO_SAMPLE", 2**17)
    content = numbered_table(2000, 400)

    tracemalloc.start()
    values = load(tmp_path, content).numbers("x399", VISITS)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert values.tolist() == [1.25, 2.25, 3.25]
    assert peak < 1.5 * len(content)
