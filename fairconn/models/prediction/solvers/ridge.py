"""Linear ridge regression."""

from fairconn.models.prediction.ridge import ridge_solver

SOLVER = ridge_solver(correlation=False)
