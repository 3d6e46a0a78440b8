"""Lone wild values, among simulated and real columns."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairconn.errors import InputError
from fairconn.models.columns import as_quantity, check_for_codes, check_for_wild_values
from fairconn.settings.group import Phenotypes


def is_refused(values, **coding):
    try:
        check_for_wild_values(pd.Series(values, name="x", dtype=float), Phenotypes(**coding))
    except InputError:
        return True
    return False


@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from([-0.01, 1, 1000]), st.floats(-1000, 1000))
def test_up_to_three_slipped_decimal_points_are_found_in_any_units(seed, n_slipped, scale, shift):
    iq = np.random.default_rng(seed).normal(100, 15, 200).clip(60, 145)
    assert not is_refused(iq * scale + shift)
    iq[:n_slipped] *= 10
    assert is_refused(iq * scale + shift)
    assert not is_refused(iq * scale + shift, valid_values="x=all")


def test_skewed_and_coarse_columns_seldom_stop_a_study():
    rng = np.random.default_rng(0)
    assert np.mean([is_refused(rng.lognormal(0, 1, 200)) for _ in range(500)]) <= 0.01
    assert not is_refused([0] * 50 + [1] * 5 + [12])


def real_tables(data):
    tables = {path: pd.read_csv(path, sep="\t") for path in (data / "phenotypes").rglob("*.tsv")}
    for path in [data / "abide/participants.csv", *(data / "phenotypes").rglob("*.csv")]:
        tables[path] = pd.read_csv(path, na_values=[-9999], encoding_errors="replace")
    return tables


def test_the_published_tables_pass_but_for_two_impossible_scores(data):
    columns = {}
    for path, table in real_tables(data).items():
        columns |= {f"{path.name}: {name}": column for name, column in table.select_dtypes("number").items()}
    assert len(columns) > 300
    # One person scores 305 and another 234, on subscales where nobody else has over 27.
    assert [name for name, column in columns.items() if is_refused(column)] == [
        "ABIDEII_Composite_Phenotypic.csv: RBSR_6SUBSCALE_RITUALISTIC",
        "ABIDEII_Composite_Phenotypic.csv: RBSR_6SUBSCALE_RESTRICTED",
    ]


@pytest.mark.parametrize("name", ["FIQ", "AGE_AT_SCAN"])
def test_a_slip_in_abide_is_found(data, name):
    column = pd.read_csv(data / "abide/participants.csv", na_values=[-9999])[name].dropna().to_numpy(copy=True)
    column[0] = 10 * column[0] if name == "FIQ" else 933
    assert is_refused(column)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([-3, -1, *range(2, 13)], "-3, -1"),
        ([-1, *range(21)], "-1"),
        ([-7, 0, 1, 2, 3], "-7"),
        ([-1, 0.5, 1.25, 30.5], "-1"),
        ([-9999, -1, *range(2, 13)], "-9999, -1"),
    ],
)
def test_small_negative_codes_are_asked_about(values, codes):
    with pytest.raises(InputError, match=f"has {codes}, apart from its other values"):
        check_for_codes(np.array(values, float), "sleep", valid=set())
    check_for_codes(np.array(values, float), "sleep", valid=set(codes.split(", ")))


@pytest.mark.parametrize(
    "values",
    [[-1, 1], [-1, 0, 1], range(-3, 4), range(-2, 6), [-4, -2, 0, 2, 4], [-1, -0.5, 0, 2, 9], range(-12, 60)],
)
def test_a_scale_may_reach_below_zero(values):
    assert list(as_quantity(np.array(values, float), "change", Phenotypes())) == list(values)
