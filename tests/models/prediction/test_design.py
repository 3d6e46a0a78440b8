"""The splits that follow from how people are related, and the limits on a study's size."""

import numpy as np
import pytest

from fairconn.errors import InputError
from fairconn.models import cross_predict
from fairconn.models.prediction import design
from fairconn.settings.group import Prediction


def test_a_family_fuses_its_sites():
    rows = np.arange(420)
    sites = rows // 20
    families = np.where(rows == 419, 0, rows)  # the first and the last person are siblings

    splits = design.Relations(rows, families, sites, sites).joined(rows).splits(Prediction())

    assert len(splits) == 120
    for split in splits:
        assert (0 in split.test) == (400 in split.test)


def test_size_limits_are_refused_with_the_memory_needed():
    with pytest.raises(InputError, match=r"need \d+\.\d GB, and the limit is 20,000 people"):
        cross_predict(np.zeros((20_001, 3)), np.zeros(20_001))
    with pytest.raises(InputError, match=r"5,351 people.* need 3\.\d GB, and the job has 2.0"):
        design.check_size(5351, 87571, 36, 1000, 2)
