"""Linear ridge regression."""

from fairconn.models.prediction.ridge import ridge_model

MODEL = ridge_model("linear")
