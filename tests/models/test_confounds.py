"""Terms of confounds, and their coding for new people."""

import numpy as np
import pandas as pd
import pytest

from fairconn.errors import InputError, UsageError
from fairconn.models.confounds import ConfoundCoding, Factor, parse_term
from tests import naive


@pytest.mark.parametrize(
    ("term", "factors"),
    [
        ("age", [Factor("age", 1)]),
        ("sex : age^2", [Factor("sex", 1), Factor("age", 2)]),
        ("volume:mm^3", [Factor("volume:mm^3", 1)]),
    ],
)
def test_a_term_is_a_formula_unless_it_names_a_column(term, factors):
    assert parse_term(term, {"age", "sex", "volume:mm^3"}.__contains__) == factors


def test_powers_and_products_span_the_same_space_as_columns_made_by_hand():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"age": rng.uniform(22, 36, 50), "sex": rng.choice(["F", "M"], 50), "icv": rng.normal(1.5e6, 1e5, 50)}
    )
    age = table["age"]
    sex = 1 + (table["sex"] == "F")
    by_hand = np.column_stack([age, sex, table["icv"] / 1e6, age**2, sex * age, sex * age**2])
    y = rng.standard_normal(50)
    train = np.arange(40)

    coded = ConfoundCoding.learn(table, ["age", "sex", "icv", "age^2", "sex:age", "sex:age^2"]).matrix(table)

    expected = naive.residualise(y, by_hand, train)
    np.testing.assert_allclose(naive.residualise(y, coded[:, 1:], train), expected, atol=1e-7)


def test_a_power_of_a_category_and_a_missing_value_are_refused():
    table = pd.DataFrame({"sex": ["F", "M", "F"], "age": [20, np.nan, 30]})
    with pytest.raises(UsageError, match=r"sex\^2 is a power of a category"):
        ConfoundCoding.learn(table, ["sex^2"])
    with pytest.raises(InputError, match="'age' is missing for 1 people"):
        ConfoundCoding.learn(table, ["age"])


def test_new_peoples_levels_are_known_in_another_spelling():
    learned = pd.DataFrame({"site": ["1", "2", "3"], "sex": ["F", "M", "M"]})
    respelt = pd.DataFrame({"site": [1.0, 2.0, 3.0], "sex": ["f", "m", "M"]})
    coding = ConfoundCoding.learn(learned, ["site", "sex"])
    np.testing.assert_array_equal(coding.matrix(respelt), coding.matrix(learned))
