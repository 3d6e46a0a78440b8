"""The solvers, one module each.

To add a model, write a module with a `SOLVER` (`cpm.py` is the shortest example), add it to
`SOLVERS`, and describe it in `fairconn.settings.group.MODELS`.
"""

from fairconn.models.prediction.solution import Solver
from fairconn.models.prediction.solvers import cpm, elastic_net, krr, mlr, ridge, svr
from fairconn.models.prediction.solvers.scikit_learn import solver_from_estimator

SOLVERS: dict[str, Solver] = {
    "krr": krr.SOLVER,
    "ridge": ridge.SOLVER,
    "svr": svr.SOLVER,
    "elastic-net": elastic_net.SOLVER,
    "mlr": mlr.SOLVER,
    "cpm": cpm.SOLVER,
}

__all__ = ["SOLVERS", "solver_from_estimator"]
