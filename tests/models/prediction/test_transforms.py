"""A fold transform that is added by one line of the registry, and learns from the training rows alone."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

from fairconn.errors import UsageError
from fairconn.models.confounds import ConfoundCoding
from fairconn.models.prediction import fitting
from fairconn.models.prediction.features import prepare_features
from fairconn.models.prediction.fitted import fit_everybody
from fairconn.models.prediction.fitting import get_solver
from fairconn.models.prediction.regionwise import predict_region_block
from fairconn.models.prediction.splits import Split
from fairconn.models.prediction.whole_brain import predict_splits
from tests.models.prediction.simulated import N_TEST, simulate_fold

N_PEOPLE = 90
N_EDGES = 105  # of 15 regions
PEOPLE = pd.DataFrame({"site": np.tile(["a", "b", "c"], N_PEOPLE // 3)})
SPLITS = [Split(repeat=1, fold=1, test=np.arange(N_TEST))]
TRAIN = np.arange(N_TEST, N_PEOPLE)


@dataclass
class SiteMeans:
    means: pd.DataFrame

    def apply(self, view):
        rows = view.fold.rows
        sites = view.fold.problem.people["site"].iloc[rows]
        return view.with_edges(view.raw_edges(rows) - self.means.loc[sites].to_numpy())


class SiteCentring:
    """Takes each site's mean off the edges, and notes whom it learned from."""

    uses_target = False

    def __init__(self):
        self.learned_from = []

    def fit(self, training):
        self.learned_from.append(set(training.people.index))
        yield SiteMeans(pd.DataFrame(training.edges()).groupby(training.people["site"].to_numpy()).mean())


def register(monkeypatch):
    centring = SiteCentring()
    registry = {"site centring": lambda model, settings, regional: centring} | fitting.TRANSFORMS
    monkeypatch.setattr(fitting, "TRANSFORMS", registry)
    return centring


def simulate(**settings):
    """The edges, the same edges centred by hand on each site's training people, and the problem."""
    simulated = simulate_fold(N_PEOPLE, N_EDGES, draws=3, **settings)
    site_of, _ = pd.factorize(PEOPLE["site"])
    edges = simulated.edges + np.random.default_rng(0).standard_normal((3, N_EDGES))[site_of]
    centred = edges.copy()
    for site in range(3):
        centred[site_of == site] -= edges[TRAIN][site_of[TRAIN] == site].mean(axis=0)
    return edges, centred, replace(simulated.fold.problem, people=PEOPLE, families=np.arange(N_PEOPLE))


@pytest.mark.parametrize("model", ["krr", "ridge", "cpm", "mlr"])
def test_a_transform_gives_the_results_of_edges_transformed_by_hand(monkeypatch, model):
    edges, centred, problem = simulate(select_top=10 if model == "mlr" else None)
    solver = get_solver(model)
    features = prepare_features(edges)
    centred_features = prepare_features(centred)
    untransformed = predict_splits(solver, features, problem, SPLITS)
    expected = predict_splits(solver, centred_features, problem, SPLITS)

    register(monkeypatch)
    results = predict_splits(solver, features, problem, SPLITS)

    assert not np.allclose(untransformed.predicted, expected.predicted, atol=0.01)
    np.testing.assert_allclose(results.predicted, expected.predicted, atol=1e-8)
    np.testing.assert_allclose(results.null_r, expected.null_r, atol=1e-4)
    np.testing.assert_allclose(
        results.patterns(features, solver.uses_correlation_kernel).weights,
        expected.patterns(centred_features, solver.uses_correlation_kernel).weights,
        atol=1e-8,
    )


def test_a_transform_applies_to_one_regions_edges(monkeypatch):
    edges, centred, problem = simulate()
    expected = predict_region_block(get_solver("ridge"), prepare_features(centred), problem, SPLITS, [0, 7])

    register(monkeypatch)
    results = predict_region_block(get_solver("ridge"), prepare_features(edges), problem, SPLITS, [0, 7])

    np.testing.assert_allclose(results.r, expected.r, atol=1e-8)


def test_a_transform_learns_from_the_training_rows_of_the_fold_and_of_each_inner_fold(monkeypatch):
    edges, _, problem = simulate(inner_folds=3)
    centring = register(monkeypatch)

    predict_splits(get_solver("svr"), prepare_features(edges), problem, SPLITS)

    inner = [people for people in centring.learned_from if people != set(TRAIN)]
    held_out = [sorted(set(TRAIN) - people) for people in inner]
    assert set().union(*centring.learned_from) == set(TRAIN)
    assert len(inner) == 3
    assert sorted(np.concatenate(held_out)) == list(TRAIN)


def test_one_test_persons_edges_do_not_reach_anothers_prediction(monkeypatch):
    edges, _, problem = simulate()
    changed = edges.copy()
    changed[0] += np.linspace(-5, 5, N_EDGES)
    register(monkeypatch)

    before = predict_splits(get_solver("ridge"), prepare_features(edges), problem, SPLITS).predicted
    after = predict_splits(get_solver("ridge"), prepare_features(changed), problem, SPLITS).predicted

    np.testing.assert_allclose(after[1:], before[1:], atol=1e-8)
    assert not np.allclose(after[0], before[0], atol=0.01)


def test_a_model_is_not_saved_without_the_transform_that_it_needs(monkeypatch):
    edges, _, problem = simulate()
    register(monkeypatch)
    coding = ConfoundCoding.learn(PEOPLE, [])
    with pytest.raises(UsageError, match="cannot repeat a step that changes the edges"):
        fit_everybody(get_solver("ridge"), prepare_features(edges), problem, ["x", "y", "z"], coding)
