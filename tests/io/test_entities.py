"""BIDS file names."""

from hypothesis import given
from hypothesis import strategies as st

from fairconn.io.entities import build_name, parse_name

LABEL = st.text("abcXYZ019+.", min_size=1, max_size=8)


@given(st.dictionaries(st.sampled_from(["sub", "ses", "task", "run", "space", "meas", "desc"]), LABEL, min_size=1))
def test_names_round_trip(entities):
    assert parse_name(build_name(entities, "bold", ".dtseries.nii")) == (entities, "bold", ".dtseries.nii")


@given(st.text(max_size=40))
def test_any_name_is_parsed_or_passed_over(name):
    parsed = parse_name(name)
    assert parsed is None or name.endswith(parsed.suffix + parsed.extension)
