"""The limits of a study's size, and its blocks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairconn.errors import InputError
from fairconn.models import cross_predict
from fairconn.models.size import StudySize, divide_work


def test_too_many_people_are_refused_with_the_memory_needed():
    with pytest.raises(InputError, match=r"need \d+\.\d GB, and the limit is 20,000 people"):
        cross_predict(np.zeros((20_001, 3)), np.zeros(20_001))


def test_a_study_that_cannot_fit_in_memory_is_refused():
    with pytest.raises(InputError, match=r"5,351 people.* need 3\.\d GB, and the job has 2.0"):
        StudySize(n_people=5351, n_edges=87571, n_targets=36, n_draws=1000).check(available_gb=2)


@given(st.floats(0, 1e5), st.integers(1, 500))
def test_the_blocks_cover_each_item_once(seconds, n_items):
    blocks = divide_work(seconds, n_items)
    items = list(range(n_items))
    assert [item for block in blocks for item in block.pick(n_items)] == items
    assert sorted(item for block in blocks for item in block.every_nth(items)) == items
    assert all(block.pick(n_items) for block in blocks)
