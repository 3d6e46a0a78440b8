"""ConnectomeRegressor as a scikit-learn estimator."""

from sklearn.model_selection import GridSearchCV

from fairconn.models import ConnectomeRegressor


def test_the_estimator_works_in_a_grid_search(cohort, edges):
    search = GridSearchCV(ConnectomeRegressor(), {"model": ["krr", "cpm"]}, cv=3).fit(edges, cohort.people["signal"])
    assert search.best_score_ > 0.2
    assert search.predict(edges).shape == (160,)
