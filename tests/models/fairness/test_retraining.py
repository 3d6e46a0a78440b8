"""Training again on other populations, in a simulated cohort whose groups follow different patterns."""

import numpy as np
import pandas as pd
import pytest

from fairconn.models import audit, cross_predict
from fairconn.models.fairness.groups import make_comparisons
from fairconn.models.fairness.retraining import Retrained, retrain
from fairconn.settings.group import Audit
from fairconn.settings.simulation import Simulation
from fairconn.simulation.cohort import simulate_cohort

COMPARE = ("group", "B", "A")


@pytest.fixture(scope="module")
def cohort():
    cohort = simulate_cohort(Simulation(people=500, focal_share=0.25))
    cohort.people.loc[::20, "shifted"] = np.nan
    return cohort


@pytest.fixture(scope="module")
def result(cohort):
    people = cohort.people
    return cross_predict(
        cohort.edges(), people[["shifted"]], families=people["family"], folds=5, repeats=1, permutations=0
    )


@pytest.fixture(scope="module")
def tables(cohort, result):
    return audit(result, cohort.people, COMPARE, training_population=True, mitigation=True, patterns=True)


def test_training_on_more_of_the_focal_group_narrows_the_gap(tables):
    by_share = tables["training_population"].query("metric == 'pcod'")

    assert by_share["adjusted_gap"].is_monotonic_decreasing
    assert by_share["n_train"].nunique() == 1
    assert by_share["n_pairs"].nunique() == 1


def test_weights_of_no_strength_give_the_main_model(result, tables):
    unweighted = tables["mitigation"].query("metric == 'pcod'").set_index("strength").loc[0]

    assert unweighted["adjusted_gap"] == pytest.approx(tables["fairness"].set_index("metric")["adjusted_gap"]["pcod"])
    assert unweighted["overall_r"] == pytest.approx(result.accuracy["r"].item())
    assert unweighted["overall_pcod"] == pytest.approx(result.accuracy["pcod"].item())


def test_balancing_weights_narrow_the_gap_at_a_cost_in_accuracy(tables):
    by_strength = tables["mitigation"].query("metric == 'pcod'").set_index("strength")

    assert abs(by_strength.loc[1, "adjusted_gap"]) < 0.5 * by_strength.loc[0, "adjusted_gap"]
    assert by_strength["overall_pcod"].is_monotonic_decreasing


def test_a_model_learns_the_pattern_of_the_group_that_trains_it(tables):
    similarity_gap = tables["pattern_similarity"].set_index("trained_on")["similarity_gap"]

    assert similarity_gap["focal"] < 0 < similarity_gap["reference"]


def test_stored_blocks_of_splits_add_up_to_the_whole(result, tmp_path):
    study = result.study
    n_people, n_targets = study.problem.targets.shape
    groups = pd.DataFrame({"group": np.resize(["A", "B"], n_people)})
    (comparison,) = make_comparisons(groups, "B", "A")
    matched = np.ones((n_people, n_targets), bool)
    settings = Audit(compare=(COMPARE,), patterns=True)
    first = retrain(study, study.splits[:2], comparison, matched, settings)
    np.savez(tmp_path / "first.npz", **vars(first))

    with np.load(tmp_path / "first.npz") as arrays:
        total = Retrained(**arrays) + retrain(study, study.splits[2:], comparison, matched, settings)

    whole = retrain(study, study.splits, comparison, matched, settings)
    for name, sums in vars(whole).items():
        np.testing.assert_allclose(getattr(total, name), sums, atol=1e-12, err_msg=name)
    np.testing.assert_allclose(study.features.project(total.mean_haufe_loadings()[0]), result.patterns().haufe)
