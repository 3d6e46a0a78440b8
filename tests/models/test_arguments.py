"""How a Python caller's tables are aligned, and what the API tells about itself."""

import doctest
import inspect
import pydoc
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score

from fairconn import models
from fairconn.errors import InputError, UsageError
from fairconn.models import ConnectomeRegressor, audit, cross_predict, match, predict_regions
from fairconn.settings.declare import declarations
from fairconn.settings.group import Audit, Prediction

QUICK = {"folds": 3, "repeats": 1, "permutations": 0}
COMPARE = ("group", "B", "A")


@pytest.fixture(scope="module")
def people(cohort):
    return cohort.people.set_index("participant_id")


@pytest.fixture(scope="module")
def result(people, edges):
    return cross_predict(edges, people["gap"], people[["age", "sex"]], families=people["family"], **QUICK)


@settings(max_examples=8)
@given(st.integers(0, 10**6))
def test_no_result_depends_on_the_order_of_any_table(people, edges, result, seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(people))

    def shuffled(table):
        return table.iloc[rng.permutation(len(table))]

    confounds = shuffled(people[["age", "sex"]])
    again = cross_predict(
        edges[order], people["gap"].iloc[order], confounds, families=shuffled(people["family"]), **QUICK
    )

    pd.testing.assert_frame_equal(again.predictions, result.predictions)
    pd.testing.assert_frame_equal(
        audit(again, shuffled(people), COMPARE)["fairness"], audit(result, people, COMPARE)["fairness"]
    )


def test_row_numbers_align_as_ids_do(cohort, edges):
    people = cohort.people
    result = cross_predict(edges, people["gap"].to_numpy(), **QUICK)
    shuffled = audit(result, people.sample(frac=1, random_state=0), COMPARE)
    pd.testing.assert_frame_equal(shuffled["fairness"], audit(result, people, COMPARE)["fairness"])


def test_a_column_of_ids_serves_as_the_index(people, result):
    with_column = people.sample(frac=1, random_state=0).reset_index()
    pd.testing.assert_frame_equal(
        audit(result, with_column, COMPARE)["matches"], audit(result, people, COMPARE)["matches"]
    )


def test_arrays_follow_the_rows_of_x(people, edges, result):
    backwards = people[::-1]
    families = backwards["family"].to_numpy()
    again = cross_predict(
        edges[::-1], backwards["gap"].to_numpy(), backwards[["age", "sex"]], families=families, **QUICK
    )
    np.testing.assert_array_equal(again.predictions["predicted"], result.predictions["predicted"])


def test_results_carry_the_ids(people, result):
    assert set(result.predictions["participant_id"]) == set(people.index)
    pairs = audit(result, people, COMPARE)["matches"]
    assert set(people.loc[pairs["focal_id"], "group"]) == {"B"}
    assert set(people.loc[pairs["reference_id"], "group"]) == {"A"}


def test_an_audit_matches_on_the_confounds_unless_told_otherwise(people, result):
    def matched_on(**keywords):
        return list(audit(result, people, COMPARE, **keywords)["balance"]["variable"])

    assert matched_on() == ["gap", "age", "sex=F", "sex=M"]
    assert matched_on(match_on=["motion"]) == ["gap", "motion"]
    assert matched_on(match_on=[]) == ["gap"]


def test_a_default_index_beside_a_shuffled_one_is_pointed_out(cohort, edges):
    people = cohort.people
    shuffled = people.sample(frac=1, random_state=0)
    with pytest.raises(InputError, match="unclear whose edges"):
        cross_predict(pd.DataFrame(edges[shuffled.index]), shuffled["gap"])
    with pytest.warns(UserWarning, match="aligned by those numbers"):
        mixed = cross_predict(edges, people["gap"], shuffled[["age"]], **QUICK)
    pd.testing.assert_frame_equal(
        mixed.accuracy, cross_predict(edges, people["gap"], people[["age"]], **QUICK).accuracy
    )


@pytest.mark.parametrize("index", ["participant_id", "shuffled row numbers"])
def test_people_in_the_order_of_plain_arrays_keep_their_own_ids(cohort, edges, index):
    people = cohort.people.sample(frac=1, random_state=0)
    result = cross_predict(edges[people.index], people["gap"].to_numpy(), **QUICK)
    expected = audit(result, people.reset_index(drop=True), COMPARE)
    if index == "participant_id":
        people = people.set_index(index)

    tables = audit(result, people, COMPARE)

    pd.testing.assert_frame_equal(tables["fairness"], expected["fairness"])
    assert list(tables["matches"]["focal_id"]) == list(people.index[expected["matches"]["focal_id"]])


def test_an_audit_takes_the_columns_of_people_and_the_results_codes(people, edges):
    centred = (people["age"] - 30).to_frame()
    result = cross_predict(edges, people["gap"], centred, missing_codes="-9999", **QUICK)
    coded = people.assign(group=people["group"].mask(people["age"] > 33, "-9999"))

    tables = audit(result, coded, ("group", "B", "others"), match_on="age")

    expected = audit(result, coded.replace({"group": {"-9999": None}}), ("group", "B", "A"))
    np.testing.assert_allclose(tables["fairness"]["p"], expected["fairness"]["p"])


def test_the_estimator_takes_scikit_learns_resampled_rows(people, edges):
    scores = cross_val_score(ConnectomeRegressor(), pd.DataFrame(edges), people["signal"], cv=3)
    np.testing.assert_allclose(scores, cross_val_score(ConnectomeRegressor(), edges, people["signal"].to_numpy(), cv=3))

    rows = np.random.default_rng(0).integers(160, size=160)
    bootstrap = ConnectomeRegressor().fit(edges[rows], people["signal"].iloc[rows], people[["age"]].iloc[rows])
    plain = ConnectomeRegressor().fit(edges[rows], people["signal"].to_numpy()[rows], people[["age"]].to_numpy()[rows])
    np.testing.assert_allclose(bootstrap.coef_, plain.coef_)


@pytest.mark.parametrize("levels", [["participant_id", "session"], ["session_id", "participant_id"]])
def test_one_persons_sessions_share_a_fold(people, edges, levels):
    session = next(name for name in levels if name != "participant_id")
    index = pd.MultiIndex.from_product([people.index[:80], ["1", "2"]], names=["participant_id", session])
    index = index.reorder_levels(levels)
    result = cross_predict(edges, people["gap"].set_axis(index), **QUICK)
    assert result.predictions.groupby("participant_id")["fold"].nunique().eq(1).all()
    assert audit(result, people, COMPARE)["matches"]["focal_id"].str.contains(" ses-").all()


def test_people_who_lack_a_confound_are_left_out_with_a_warning(people, edges):
    age = people["age"].mask(people.index == "sub-005")
    with pytest.warns(UserWarning, match="1 lack age"):
        result = cross_predict(edges, people["gap"], age, **QUICK)
    without = cross_predict(np.delete(edges, 4, axis=0), people["gap"].drop("sub-005"), age.dropna(), **QUICK)
    pd.testing.assert_frame_equal(result.predictions, without.predictions)
    assert result.people.dropna(subset="reason")[["participant_id", "reason"]].to_numpy().tolist() == [
        ["sub-005", "lack age"]
    ]


def test_declared_codes_are_read_as_declared(people, edges):
    def predicted(y, confound, **keywords):
        return cross_predict(edges, y, confound, **QUICK, **keywords).predictions["predicted"]

    y = people["gap"]
    codes = pd.Series(pd.factorize(people["site"])[0], people.index, name="site")
    np.testing.assert_allclose(predicted(y, codes, categorical="site"), predicted(y, people["site"]), atol=1e-6)
    np.testing.assert_allclose(predicted(y, codes, continuous="site"), predicted(y, codes + 0.5), atol=1e-6)
    coded = y.mask(y.index == "sub-005", -9999)
    np.testing.assert_allclose(
        predicted(coded, None, missing_codes=-9999), predicted(coded.replace(-9999, np.nan), None)
    )
    assert len(predicted(coded, None, valid_values="gap=-9999")) == 160


def test_tables_that_cannot_be_aligned_are_refused(people, edges, result):
    with pytest.raises(InputError, match="The index of `confounds` lacks sub-001"):
        cross_predict(edges, people["gap"], people[["age"]].rename({"sub-001": "other"}))
    with pytest.raises(InputError, match="The index of `y` repeats sub-002"):
        cross_predict(edges, people["gap"].rename({"sub-001": "sub-002"}))
    with pytest.raises(InputError, match="`families` has 3 rows for 160 people"):
        cross_predict(edges, people["gap"], families=[1, 2, 3])
    with pytest.raises(InputError, match="The index of `people` lacks sub-001"):
        audit(result, people[1:], COMPARE)
    with pytest.raises(InputError, match="The index of `people` lacks"):
        audit(result.predictions, people.reset_index(drop=True), COMPARE)
    with pytest.raises(InputError, match="do not say who is one person"):
        cross_predict(edges, people.set_index("site", append=True)["gap"])
    with pytest.raises(UsageError, match="brings its own confounds"):
        audit(result, people, COMPARE, confounds=["age"])


@pytest.mark.parametrize(
    ("function", "group"), [(cross_predict, Prediction), (predict_regions, Prediction), (audit, Audit)]
)
def test_every_setting_is_a_keyword(function, group):
    assert {declared.name for declared in declarations(group)} <= set(inspect.signature(function).parameters)


@pytest.mark.parametrize("function", [cross_predict, predict_regions, audit, match])
def test_every_keyword_is_explicit_and_documented(function):
    described = inspect.getdoc(function).partition("Parameters")[2].partition("Returns")[0]
    headings = [line.partition(" : ")[0] for line in described.splitlines() if line[:1].isalpha()]
    assert {name for heading in headings for name in heading.split(", ")} == set(inspect.signature(function).parameters)


@pytest.mark.parametrize("function", [cross_predict, audit])
def test_the_docstrings_examples_run(function):
    (examples,) = doctest.DocTestFinder().find(function)
    outcome = doctest.DocTestRunner().run(examples)
    assert outcome.attempted > 3
    assert outcome.failed == 0


def test_help_and_dir_show_the_api():
    assert set(models.__all__) <= set(dir(models))
    text = pydoc.render_doc(models, renderer=pydoc.plaintext)
    assert re.search(r"cross_predict\(\s*X", text)
    assert "class ConnectomeRegressor" in text


def test_results_print_a_few_readable_lines(people, result):
    assert repr(result).splitlines()[0] == "CrossPrediction of 160 people in 3 splits"
    assert f"{result.accuracy['r'].item():.3f}" in repr(result)
    assert repr(result.study.cohort) == (
        "Cohort(160 of 160 people, targets=['gap'], confounds=['age', 'sex'], families='family')"
    )
    assert "'fairness': 5 rows" in repr(audit(result, people, COMPARE))
