"""Which edges are selected, and that selection stays inside the folds."""

import numpy as np
import pytest

from fairconn.models import cross_predict
from fairconn.models.prediction.fitting import fit_fold, get_solver
from fairconn.models.prediction.selection import ShareOfEdges, SignificantEdges, TopEdges, selection_rule
from fairconn.settings.group import Prediction
from tests.models.prediction.simulated import simulate_fold


@pytest.mark.parametrize(
    ("settings", "regional", "expected"),
    [
        ({"model": "krr"}, False, None),
        ({"model": "mlr"}, False, TopEdges(500)),
        ({"model": "mlr"}, True, None),
        ({"model": "cpm"}, True, SignificantEdges(0.01)),
        ({"model": "cpm", "select_top": 7}, True, TopEdges(7)),
        ({"model": "ridge", "select_share": 0.2}, False, ShareOfEdges(0.2)),
        ({"model": "mlr", "select_p": 0.05}, False, SignificantEdges(0.05)),
    ],
)
def test_the_settings_rule_wins_over_the_solvers_own(settings, regional, expected):
    assert selection_rule(get_solver(settings["model"]), Prediction(**settings), regional) == expected


def test_a_fold_that_keeps_no_edge_predicts_the_training_mean():
    simulated = simulate_fold(90, 20, select_p=1e-200)
    fit = next(fit_fold(get_solver("cpm"), simulated.view))
    assert fit.view.n_edges == 0
    assert not fit.predicted.any()


def test_selection_inside_the_folds_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    edges = rng.standard_normal((120, 4000))
    targets = rng.standard_normal((120, 6))

    result = cross_predict(
        edges, targets, model="ridge", select_top=30, folds=3, repeats=1, permutations=0, inner_folds=3
    )

    assert abs(result.accuracy["r"].mean()) < 0.12
    assert result.accuracy["median_penalty"].median() > 2
