"""Cells as numbers."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.io.helpers import refused
from tests.io.phenotypes.helpers import CLEAN, VISITS, load

THREE_NUMBERS = st.lists(st.floats(-400, 400).map(lambda number: round(number, 2)), min_size=3, max_size=3)


@given(numbers=THREE_NUMBERS, delimiter=st.sampled_from(",;\t"), decimal_mark=st.sampled_from(".,"))
def test_numbers_round_trip(tmp_path_factory, numbers, delimiter, decimal_mark):
    text = pd.DataFrame({"id": [1, 2, 3], "x": numbers}).to_csv(sep=delimiter, decimal=decimal_mark, index=False)
    assert list(load(tmp_path_factory.getbasetemp(), text).numbers("x", VISITS)) == numbers


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-20.25", "refused"), "'refused' on line 3"),
        (CLEAN.replace("1.5", '"1,500"').replace("-20.25", "3"), "--decimal"),
        (CLEAN.replace("1.5", '"1,5"'), "another decimal mark"),
        (CLEAN.replace("-20.25", "1e999"), "too large to be real, on line 3"),
    ],
)
def test_a_cell_that_is_unclear_is_named(tmp_path, content, message):
    with refused(message):
        load(tmp_path, content).numbers("score", VISITS)


@pytest.mark.parametrize(("decimal", "expected"), [("point", 1500), ("comma", 1.5)])
def test_the_stated_decimal_mark_settles_it(tmp_path, decimal, expected):
    assert load(tmp_path, "id;a\n1;1,500\n", decimal=decimal).numbers("a", VISITS)[0] == expected


def test_another_column_can_show_the_decimal_mark(tmp_path):
    assert load(tmp_path, "id;a;b\n1;1,500;0,25\n").numbers("a", VISITS)[0] == 1.5
