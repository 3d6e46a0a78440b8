"""Columns of several tables, joined to the people of a study."""

import numpy as np
import pandas as pd
import pytest

from fairconn.io.phenotypes import PhenotypeTables, Visit
from fairconn.models.columns import as_covariate, as_quantity
from fairconn.models.spelling import participant_key, session_key
from fairconn.settings.group import Phenotypes
from tests.io.helpers import refused
from tests.io.phenotypes.helpers import CLEAN, VISITS, load

CODED = "id,a,b,code\n1,777,777,1\n2,1500,3,2\n3,900,4,3\n"


def quantity(tables, column):
    """The column as a study's target, after the checks on missing-value codes."""
    return as_quantity(tables.numbers(column, VISITS), column, tables.settings)


def covariate(tables, column):
    """The column as a study's confound, after the checks on category codes."""
    return as_covariate(tables.variable(column, VISITS), tables.settings)


def test_excel_and_parquet_are_joined(tmp_path):
    table = pd.DataFrame({"Subject": [1, 2, 3], "score": [1.5, -20.25, np.nan], "Family_ID": ["a_1", "a_1", "b_2"]})
    table[["Subject", "score"]].to_excel(tmp_path / "open.xlsx", startrow=2, index=False)
    table[["Subject", "Family_ID"]][::-1].to_parquet(tmp_path / "restricted.parquet")
    tables = PhenotypeTables(tmp_path, Phenotypes(phenotypes=[tmp_path / "open.xlsx", tmp_path / "restricted.parquet"]))
    np.testing.assert_array_equal(tables.numbers("score", VISITS), table["score"])
    assert list(tables.categories("family_id", VISITS)) == list(table["Family_ID"])


def test_two_rows_of_one_participant_are_refused(tmp_path):
    with refused("duplicate rows.*'sub-01' on line 2, '001' on line 4"):
        load(tmp_path, CLEAN.replace("sub-03", "001")).numbers("score", VISITS)


def test_a_value_that_looks_like_a_missing_code_is_refused(tmp_path):
    with refused("'score' has 999"):
        quantity(load(tmp_path, CLEAN.replace("-20.25", "999")), "score")


def test_a_missing_code_applies_to_its_own_column(tmp_path):
    tables = load(tmp_path, CODED, missing_codes=["b=777"])
    np.testing.assert_array_equal(quantity(tables, "a"), [777, 1500, 900])
    np.testing.assert_array_equal(quantity(tables, "b"), [np.nan, 3, 4])


def test_a_code_can_be_declared_a_real_value(tmp_path):
    assert list(quantity(load(tmp_path, CODED, valid_values=["b=777"]), "b")) == [777, 3, 4]


def test_small_whole_numbers_must_be_declared_as_codes_or_as_quantities(tmp_path):
    with refused("--categorical 'code' or --continuous"):
        covariate(load(tmp_path, CODED), "code")
    assert list(covariate(load(tmp_path, CODED, categorical=["code"]), "code")) == ["1", "2", "3"]
    assert list(covariate(load(tmp_path, CODED, continuous=["code"]), "code")) == [1, 2, 3]


@pytest.mark.parametrize("spelling", ["NDARINV0AB12", "sub-NDARINV0AB12", "sub-0AB12"])
def test_one_child_has_one_key(spelling):
    assert participant_key(spelling) == participant_key("NDAR_INV0AB12")


def test_one_visit_has_one_key():
    assert session_key("baseline_year_1_arm_1") == session_key("ses-00A")
    assert session_key("ses-baselineYear1Arm1") == session_key("ses-00A")
    assert session_key("2_year_follow_up_y_arm_1") == session_key("ses-02A")
    assert session_key("ses-02A") != session_key("ses-00A")


def test_each_real_session_has_its_own_value(data):
    tables = PhenotypeTables(data / "phenotypes/ds001486", Phenotypes())
    assert list(tables.numbers("WASI_FSIQ", [Visit("1", "t1"), Visit("1", "t2")])) == [134, 144]
    with refused("--session-label"):
        tables.numbers("WASI_FSIQ", [Visit("1")])


def test_a_label_is_one_level_in_both_of_unicodes_forms(tmp_path):
    composed, decomposed = "Z\u00fcrich", "Zu\u0308rich"
    tables = load(tmp_path, f"id,St\u00e4dte\n1,{composed}\n2,{decomposed}\n3,Rome\n")
    assert tables.categories("Sta\u0308dte", VISITS).nunique() == 2
    assert participant_key(composed) == participant_key(decomposed)


REDCAP = "record_id,redcap_event_name,sex,iq\n" + "".join(
    f"{person},screening_arm_1,{sex},\n{person},mri_visit_arm_1,,{iq}\n"
    for person, sex, iq in [(1, "F", 90), (2, "M", 105), (3, "F", 120)]
)


@pytest.mark.parametrize("session", ["", "mrivisitarm1"])
def test_a_row_for_each_event_gives_each_persons_one_value(tmp_path, session):
    tables = load(tmp_path, REDCAP)
    visits = [Visit(person, session) for person, _ in VISITS]

    assert list(tables.numbers("iq", visits)) == [90, 105, 120]
    assert list(tables.categories("sex", visits)) == ["F", "M", "F"]
    assert tables.from_other_visits == ({"sex"} if session else set())


def test_events_that_differ_need_a_session_and_a_gap_in_one_stays_a_gap(tmp_path):
    tables = load(tmp_path, REDCAP.replace("1,screening_arm_1,F,", "1,screening_arm_1,F,95"))
    with refused("Choose one of screening_arm_1, mri_visit_arm_1 with --session-label"):
        tables.numbers("iq", VISITS)
    at_screening = [Visit(person, "screeningarm1") for person, _ in VISITS]
    np.testing.assert_array_equal(tables.numbers("iq", at_screening), [95, np.nan, np.nan])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_excels_encodings_are_named_and_then_read(tmp_path, encoding):
    content = CLEAN.replace("Rome", "Z\u00fcrich").encode(encoding)
    with refused(f"table.csv is not UTF-8 text.*--encoding.*{encoding}"):
        load(tmp_path, content)
    assert list(load(tmp_path, content, encoding=encoding).categories("site", VISITS)) == ["NA", *["Z\u00fcrich"] * 2]
    with refused("--encoding takes a name"):
        load(tmp_path, content, encoding="excel")


def test_a_column_that_two_tables_code_differently_can_be_renamed_in_one(tmp_path):
    (tmp_path / "first.csv").write_text("id,sex\n1,F\n2,M\n3,F\n")
    (tmp_path / "second.csv").write_text("id,sex\n1,2\n2,1\n3,2\n")
    files = [tmp_path / "first.csv", tmp_path / "second.csv"]
    with refused("--rename 'second.csv/sex=other'"):
        PhenotypeTables(tmp_path, Phenotypes(phenotypes=files)).categories("sex", VISITS)

    tables = PhenotypeTables(tmp_path, Phenotypes(phenotypes=files, rename=["second.csv/sex=other"]))

    assert list(tables.categories("sex", VISITS)) == ["F", "M", "F"]
    assert list(tables.categories("other", VISITS)) == ["2", "1", "2"]
