"""The shared tests and corrections, against their definitions."""

import numpy as np
import pytest
from scipy import linalg

from fairconn.models.inference import family_inflation, group_effect


def test_cr2_equals_its_definition():
    rng = np.random.default_rng(0)
    families = rng.integers(25, size=60)
    in_group = rng.random(60) < 0.4
    covariates = rng.standard_normal((60, 2))
    y = rng.standard_normal(60)
    design = np.column_stack([in_group, np.ones(60), covariates])
    bread = np.linalg.inv(design.T @ design)
    hat = design @ bread @ design.T
    residuals = y - hat @ y
    meat = np.zeros((4, 4))
    for family in np.unique(families):
        rows = np.flatnonzero(families == family)
        adjustment = np.linalg.inv(linalg.sqrtm(np.eye(len(rows)) - hat[np.ix_(rows, rows)]))
        score = design[rows].T @ adjustment @ residuals[rows]
        meat += np.outer(score, score)
    covariance = bread @ meat @ bread

    effect = group_effect(y[:, None], in_group, covariates, families, np.ones(60))

    assert effect.error.item() == pytest.approx(np.sqrt(covariance[0, 0]))
    assert effect.freedom == len(set(families[in_group])) - 1


def test_pairs_that_repeat_within_families_count_once():
    differences = np.random.default_rng(0).standard_normal((20, 1)).repeat(2, axis=0)
    unrelated = np.arange(40)
    twins = unrelated // 2

    assert family_inflation(differences, unrelated, unrelated).item() == pytest.approx(1)
    assert family_inflation(differences, twins, unrelated).item() == pytest.approx(np.sqrt(2))
    assert family_inflation(differences, unrelated, twins).item() == pytest.approx(np.sqrt(2))
    assert family_inflation(differences, twins, twins).item() == pytest.approx(np.sqrt(2))
