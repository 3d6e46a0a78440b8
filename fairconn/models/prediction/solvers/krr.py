"""Kernel ridge regression, with the correlation between two people's edges as the kernel (Li et al. 2022)."""

from fairconn.models.prediction.ridge import ridge_solver

SOLVER = ridge_solver(correlation=True)
