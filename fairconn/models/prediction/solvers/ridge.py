"""Linear ridge regression."""

from fairconn.models.prediction.ridge import ridge_model

SOLVER = ridge_model("linear")
