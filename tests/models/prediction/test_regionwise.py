"""Maps of how well each region's edges predict."""

import numpy as np
import pandas as pd
import pytest

from fairconn.errors import InputError
from fairconn.models import cross_predict, predict_regions


def test_a_planted_region_tops_its_map(cohort, edges):
    targets = cohort.people[["local", "noise"]]
    options = {"families": cohort.people["family"], "lookalikes": "unrelated", "repeats": 1, "permutations": 199}

    table = predict_regions(edges, targets, regions=cohort.regions, **options)

    best = table.loc[table["r"].idxmax()]
    assert (best["region"], best["target"], best["p_fwe"]) == (cohort.regions[0], "local", 1 / 200)
    assert (table["p_fwe"] >= table["p"]).all()
    assert table.query("target == 'noise'")["p_fwe"].min() > 0.05

    # A region's row is the whole-brain analysis of its edges alone.
    region_edges = np.arctanh(np.delete(cohort.matrices()[:, 7], 7, axis=1))
    alone = cross_predict(region_edges, targets, model="ridge", **options).accuracy
    columns = ["r", "p", "inv_nrmsd"]
    np.testing.assert_allclose(table.loc[table["region"] == cohort.regions[7], columns], alone[columns], atol=1e-6)


def test_matrices_and_either_triangle_give_one_map(cohort, edges):
    matrices = cohort.matrices()
    lower = np.arctanh(matrices[:, *np.tril_indices(20, -1)])
    options = {"y": cohort.people["local"], "repeats": 1, "folds": 3, "permutations": 0}

    expected = predict_regions(edges, **options)

    pd.testing.assert_frame_equal(predict_regions(matrices, **options), expected)
    pd.testing.assert_frame_equal(predict_regions(lower, **options), expected)
    pd.testing.assert_frame_equal(cross_predict(matrices, **options).accuracy, cross_predict(edges, **options).accuracy)
    with pytest.raises(InputError, match="Give `triangle`"):
        predict_regions(10 * lower, **options)
    pd.testing.assert_frame_equal(predict_regions(10 * lower, triangle="lower", **options), expected, rtol=1e-3)
    with pytest.raises(InputError, match="row 0 of X is not symmetric"):
        predict_regions(np.triu(matrices), **options)
