"""What a fold deconfounds, and whom its inner folds hold out."""

import numpy as np
import pandas as pd
import pytest

from fairconn.models.confounds import ConfoundCoding
from fairconn.models.prediction.fold import Fold
from tests import naive
from tests.models.prediction.simulated import make_problem, simulate_fold


@pytest.mark.parametrize(
    ("deconfound", "from_targets", "from_edges"), [("both", 3, 3), ("target", 3, 0), ("none", 0, 0)]
)
def test_the_confounds_are_taken_out_of_what_the_setting_names(deconfound, from_targets, from_edges):
    simulated = simulate_fold(90, 20, deconfound=deconfound)
    fold = simulated.fold
    targets = naive.residualise(fold.problem.targets, simulated.confounds[:, :from_targets], fold.train)
    edges = naive.residualise(simulated.edges, simulated.confounds[:, :from_edges], fold.train)

    np.testing.assert_allclose(fold.y_test, targets[fold.test], atol=1e-9)
    np.testing.assert_allclose(simulated.view.matrix(), edges[fold.rows], atol=1e-9)


@pytest.mark.parametrize("unit", ["families", "sites"])
def test_inner_folds_keep_families_or_sites_whole(unit):
    groups = {"families": np.arange(200) // 2, "sites": np.arange(200) // 20}
    sites = groups["sites"] if unit == "sites" else None
    problem = make_problem(np.ones((200, 1)), families=groups["families"], sites=sites)
    fold = Fold(problem, train=np.arange(20, 200), test=np.arange(20))
    labels = groups[unit]

    assert len(fold.inner_folds) == 5
    for inner in fold.inner_folds:
        assert not set(labels[inner.train]) & set(labels[inner.test])
    assert pd.Series(fold.tuning_labels).groupby(labels[fold.train]).nunique().eq(1).all()


def _with_levels(levels, target, age):
    table = pd.DataFrame({"site": levels, "age": age})
    return make_problem(target[:, None], ConfoundCoding.learn(table, ["site", "age"]).matrix(table)[:, 1:])


@pytest.mark.parametrize("absent", ["from training", "among those with the target"])
@pytest.mark.parametrize("constant", [0, 1000])
def test_an_absent_level_takes_the_training_peoples_average_effect(absent, constant):
    rng = np.random.default_rng(0)
    levels = np.repeat(["rare", "a", "b", "c"], [3, 10, 20, 57])
    age = rng.normal(30, 5, 90)
    target = constant + 2 * age + 7 * (levels == "a") - 3 * (levels == "b") + rng.standard_normal(90)
    target[1:3] = np.nan
    train = np.arange(3 if absent == "from training" else 1, 90)

    fold = Fold(_with_levels(levels, target, age), train, test=np.array([0]))

    design = np.column_stack([age, levels == "a", levels == "b", levels == "c"])[3:]
    slope, *effects = np.linalg.lstsq(design, target[3:])[0]
    expected = target[0] - slope * age[0] - np.average(effects, weights=[10, 20, 57])
    assert fold.y_test.item() == pytest.approx(expected)
