"""Phenotype tables and study files as people really save them."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairconn.errors import InputError
from fairconn.io.phenotypes import PhenotypeTables, Visit
from fairconn.models.spelling import participant_key, session_key
from fairconn.settings.group import Phenotypes
from fairconn.settings.study_file import read_study_file
from tests import scans
from tests.helpers import read_tsv

CLEAN = "participant_id,score,site\nsub-01,1.5,NA\nsub-02,-20.25,Rome\nsub-03,,Rome\n"
VISITS = [Visit("1"), Visit("2"), Visit("3")]


def load(folder, content, name="table.csv", **settings):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return PhenotypeTables(folder, Phenotypes(phenotypes=[folder / name], **settings))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Scores, wave 1,,\n\n,,\n" + CLEAN.replace("\nsub-02", "\n,,\n\nsub-02") + "\nExported today\n",
        CLEAN.replace("participant_id,score", " Participant ID , SCORE").replace(",Rome\nsub-03", ", rome \nSUB-003"),
        CLEAN.replace("sub-0", "")
        .replace("1.5", '"1,5"')
        .replace("-20.25", '"\N{MINUS SIGN}20,25"')
        .replace(",,", ",#N/A,"),
        CLEAN.replace("\n", "\nThe NDAR Global Unique Identifier,A score,A site\n", 1).replace("sub-0", "NDAR_INV"),
    ],
)
def test_every_saving_gives_the_clean_result(tmp_path, text):
    tables = load(tmp_path, text)
    np.testing.assert_array_equal(tables.numbers("score", VISITS), [1.5, -20.25, np.nan])
    assert list(tables.variable("site", VISITS)) == ["NA", "Rome", "Rome"]


def test_excel_and_parquet_are_joined(tmp_path):
    table = pd.DataFrame({"Subject": [1, 2, 3], "score": [1.5, -20.25, np.nan], "Family_ID": ["a_1", "a_1", "b_2"]})
    table[["Subject", "score"]].to_excel(tmp_path / "open.xlsx", startrow=2, index=False)
    table[["Subject", "Family_ID"]][::-1].to_parquet(tmp_path / "restricted.parquet")
    tables = PhenotypeTables(tmp_path, Phenotypes(phenotypes=[tmp_path / "open.xlsx", tmp_path / "restricted.parquet"]))
    np.testing.assert_array_equal(tables.numbers("score", VISITS), table["score"])
    assert list(tables.categories("family_id", VISITS)) == list(table["Family_ID"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.replace("-20.25", "999"), "'score' has 999"),
        (CLEAN.replace("-20.25", "refused"), "'refused' on line 3"),
        (CLEAN.replace("sub-03", "001"), "duplicate rows.*'sub-01' on line 2, '001' on line 4"),
        (CLEAN.replace("1.5", '"1,500"').replace("-20.25", "3"), "--decimal"),
        (CLEAN.replace("1.5", '"1,5"'), "another decimal mark"),
        (CLEAN.replace("1.5", "1,5"), "Line 2 .* has 4 cells"),
        (CLEAN.replace("site", "score"), "2 columns named"),
        (CLEAN.replace("participant_id", "who"), "--id-column"),
        (CLEAN.replace("Rome", '"Rome', 1), "quotation mark"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("", "empty"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        load(tmp_path, content).numbers("score", VISITS)


def test_the_remedies_work(tmp_path):
    text = 'id,a,b,code\n1,777,777,1\n2,"1,500",3,2\n3,900,4,3\n'
    tables = load(tmp_path, text, missing_codes=["b=777"], decimal="point", categorical=["code"])
    assert list(tables.numbers("a", VISITS)) == [777, 1500, 900] and np.isnan(tables.numbers("b", VISITS)[0])
    assert list(tables.variable("code", VISITS)) == ["1", "2", "3"]
    tables = load(tmp_path, text, valid_values=["b=777"], decimal="comma", continuous=["code"])
    assert tables.numbers("b", VISITS)[0] == 777 and list(tables.variable("code", VISITS)) == [1, 2, 3]
    assert load(tmp_path, "id;a\n1;1,500\n", decimal="comma").numbers("a", VISITS)[0] == 1.5
    with pytest.raises(InputError, match="--categorical 'code' or --continuous"):
        load(tmp_path, text).variable("code", VISITS)


@given(
    st.lists(st.floats(-400, 400).map(lambda x: round(x, 2)), min_size=3, max_size=3),
    st.sampled_from([",", ";", "\t"]),
    st.booleans(),
)
def test_numbers_round_trip(tmp_path_factory, numbers, mark, decimal_comma):
    text = pd.DataFrame({"id": [1, 2, 3], "x": numbers}).to_csv(
        sep=mark, decimal="," if decimal_comma else ".", index=False
    )
    tables = load(tmp_path_factory.getbasetemp(), text, valid_values=[str(number) for number in numbers])
    assert list(tables.numbers("x", VISITS)) == numbers


@given(st.text('id,;\t\n"x1.-e ', max_size=40))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    try:
        assert len(load(tmp_path_factory.getbasetemp(), "id,x\n" + text).variable("x", VISITS)) == 3
    except InputError as error:
        assert "table.csv" in str(error) or "'x'" in str(error)


def test_one_child_and_one_visit_have_one_key():
    assert (
        len({participant_key(text) for text in ("NDAR_INV0AB12", "NDARINV0AB12", "sub-NDARINV0AB12", "sub-0AB12")}) == 1
    )
    assert len({session_key(text) for text in ("baseline_year_1_arm_1", "ses-baselineYear1Arm1", "ses-00A")}) == 1
    assert session_key("2_year_follow_up_y_arm_1") == session_key("ses-02A") != session_key("ses-00A")


@pytest.mark.parametrize("name", ["ds000221", "ds001486", "ds004169", "ds004856"])
def test_real_bids_tables_equal_pandas(data, name):
    folder = data / "phenotypes" / name
    for path in folder.rglob("*.tsv"):
        expected = read_tsv(path)
        tables = PhenotypeTables(
            folder,
            Phenotypes(valid_values=["99", "-1", "88", "77"]),
            [path.parent.name] if "ses-" in path.parent.name else [],
        )
        visits = [Visit(participant_key(text)) for text in expected["participant_id"]]
        for column, values in expected.items():
            if pd.api.types.is_numeric_dtype(values):
                np.testing.assert_allclose(tables.numbers(column, visits), values)
            else:
                assert list(tables.categories(column, visits).fillna("").str.lower().str.split()) == list(
                    values.fillna("").str.lower().str.strip().replace("n/a", "").str.split()
                )


def test_real_levels_sessions_and_shifted_cells(data):
    folder = data / "phenotypes"
    tables = PhenotypeTables(folder / "ds004856", Phenotypes())
    race = tables.variable("Race", list(map(Visit, tables.spellings)))
    assert race.dtype == object and tables.level("Race", "black/african american", race.unique()) == "2"
    tables = PhenotypeTables(folder / "ds001486", Phenotypes())
    assert list(tables.numbers("WASI_FSIQ", [Visit("1", "t1"), Visit("1", "t2")])) == [134, 144]
    with pytest.raises(InputError, match="--session-label"):
        tables.numbers("WASI_FSIQ", [Visit("1")])
    path = folder / "abide2/ABIDEII_Composite_Phenotypic.csv"
    tables = PhenotypeTables(folder, Phenotypes(phenotypes=[path]))
    visits = list(map(Visit, pd.read_csv(path, usecols=["SUB_ID"], dtype=str)["SUB_ID"]))
    np.testing.assert_allclose(
        tables.numbers("AGE_AT_SCAN", visits), pd.read_csv(path, usecols=["AGE_AT_SCAN "]).iloc[:, 0]
    )
    with pytest.raises(InputError, match=r"'EYE_STATUS_AT_SCAN'.*pushed the later cells"):
        tables.categories("EYE_STATUS_AT_SCAN", visits)


def test_drops_are_counted_and_groups_can_be_named_by_label(study, cohort, tmp_path):
    people = cohort.people[5:].assign(group=lambda table: table["group"].map({"A": 1, "B": 2}))
    people.loc[[10, 11], "age"], people.loc[12, ["signal", "gap"]], people.loc[13, "gap"] = (
        np.nan,
        np.nan,
        np.nan,
    )
    table = scans.save_table(tmp_path / "people.tsv", people)
    table.with_suffix(".json").write_text(json.dumps({"group": {"Levels": {"1": "first", "2": "second"}}}))
    folder, printed = study("--phenotypes", table, "--confounds", "age", "--compare", "group", "Second", "1")
    assert (
        "160 were scanned; 5 have no phenotype row; 2 lack age; 1 lack every target; 152 are in the analysis" in printed
    )
    assert "have no phenotype row" in (folder / "report.html").read_text() and "add --families" in printed
    assert list(read_tsv(folder / "accuracy.tsv")["n"]) == [152, 151]
    assert read_tsv(folder / "fairness.tsv")["n_focal"][0] == (people.drop([10, 11, 12])["group"] == 2).sum()


def test_study_files_as_people_save_them(tmp_path):
    path = tmp_path / "study.toml"
    path.write_bytes(
        '\ufeff Fd-Thresh = 0.2\r\nTARGETS = " iq "\r\n[Group]\r\nModel = "KRR"\r\nphenotypes = '
        '["a.csv"]\r\ncompare = [["dx", 1, 2]]\r\n'.encode()
    )
    assert read_study_file(path, "group") == {
        "targets": ("iq",),
        "model": "krr",
        "phenotypes": (tmp_path / "a.csv",),
        "compare": (("dx", "1", "2"),),
    }
    assert read_study_file(path, "participant") == {"fd_thresh": 0.2}
    for text, words in (
        ("fd_thresh = 0,2", "decimal point"),
        ("fold = 3", "Did you mean 'folds'"),
        ('regionwise = "no"', "true or false"),
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=words):
            read_study_file(path, "group")
