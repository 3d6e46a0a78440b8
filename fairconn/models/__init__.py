"""Prediction, matching and fairness, on arrays and tables. No Nipype and no files are involved.

`cross_predict` and `predict_regions` test what connectivity predicts. `audit` asks whether the predictions are as good
for one group as for another, and `match` gives the pairs that it compares. `ConnectomeRegressor` offers the same
models as a scikit-learn estimator. All of them run the checks and the code that the command runs.
"""

# Each is imported on first use, so that the command does not wait for scikit-learn.
lazy from fairconn.models.fairness.api import AuditTables, audit, match
lazy from fairconn.models.prediction.api import CrossPrediction, cross_predict
lazy from fairconn.models.prediction.estimator import ConnectomeRegressor
lazy from fairconn.models.prediction.region_api import predict_regions

__all__ = [
    "AuditTables",
    "ConnectomeRegressor",
    "CrossPrediction",
    "audit",
    "cross_predict",
    "match",
    "predict_regions",
]
