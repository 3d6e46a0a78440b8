"""The regressors that a strategy makes of a confounds table."""

import numpy as np
import pytest

from fairconn.connectome.confounds import Confounds, build_regressors
from fairconn.errors import InputError
from fairconn.settings.strategies import Strategy


def test_differences_and_squares_start_after_the_dummy_scans():
    confounds = Confounds({"csf": np.array([100.0, 1, 3, 6])}, n_frames=4)

    regressors = build_regressors(confounds, Strategy(squared=("csf",)), start=1)

    assert {name: values.tolist() for name, values in regressors.columns.items()} == {
        "csf": [1, 3, 6],
        "csf_derivative1": [0, 2, 3],
        "csf_power2": [1, 9, 36],
        "csf_derivative1_power2": [0, 4, 9],
    }


def test_acompcor_takes_the_strongest_components_and_the_cosines():
    columns = {name: np.zeros(4) for name in ("w0", "w1", "w2", "c0", "cosine00")}
    confounds = Confounds(columns, n_frames=4, compcor={"WM": ["w2", "w0", "w1"], "CSF": ["c0"]})

    regressors = build_regressors(confounds, Strategy(compcor=2))

    assert list(regressors.columns) == ["w2", "w0", "c0", "cosine00"]
    assert regressors.notes == ["Only 1 of 2 CSF aCompCor components exist; those were used."]


def test_a_gap_is_named_by_its_row_in_the_table():
    confounds = Confounds({"csf": np.array([np.nan, 1, np.nan, 6])}, n_frames=4)

    with pytest.raises(InputError, match="no value in row 3"):
        confounds.column("csf", start=1)
