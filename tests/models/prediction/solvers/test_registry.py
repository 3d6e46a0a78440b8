"""The registry of solvers, and scikit-learn's regressors as solvers."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from fairconn.models.prediction.fitting import fit_fold
from fairconn.models.prediction.solvers import SOLVERS, solver_from_estimator
from fairconn.settings.group import MODELS
from tests.models.prediction.simulated import simulate_fold


def test_every_model_in_the_settings_has_a_solver():
    assert list(SOLVERS) == list(MODELS)


@pytest.mark.slow
def test_the_registry_does_not_import_scikit_learn():
    code = "import sys, fairconn.models.prediction.solvers; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_regressor_is_fitted_on_the_deconfounded_training_rows_after_pickling():
    simulated = simulate_fold(90, 20)
    fold = simulated.fold
    edges = simulated.residual_edges
    expected = Ridge(alpha=3).fit(edges[fold.train], fold.y_train[:, 0])
    solver = pickle.loads(pickle.dumps(solver_from_estimator(Ridge(alpha=3))))

    fit = next(fit_fold(solver, simulated.view))

    np.testing.assert_allclose(fit.predicted[:, 0], expected.predict(edges[fold.test]), atol=1e-10)
    np.testing.assert_allclose(fit.solution.weights[:, 0], expected.coef_, atol=1e-10)
