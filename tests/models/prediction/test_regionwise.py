"""Maps of how well each region's edges predict."""

import numpy as np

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
