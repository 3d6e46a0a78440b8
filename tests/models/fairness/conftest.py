import pytest

from fairconn.models import cross_predict


@pytest.fixture(scope="session")
def result(cohort, edges):
    """Predictions of two targets of the simulated cohort, in which people are called by their row numbers."""
    people = cohort.people
    return cross_predict(edges, people[["signal", "gap"]], people[["age", "sex"]], repeats=3, folds=4, permutations=0)
