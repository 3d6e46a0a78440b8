"""Prediction, matching and fairness, on arrays and tables. No Nipype and no files are involved.

`cross_predict` and `predict_regions` test what connectivity predicts. `audit` asks whether the predictions are as good
for one group as for another, and `match` gives the pairs that it compares. `ConnectomeRegressor` offers the same
models as a scikit-learn estimator. All of them run the checks and the code that the command runs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairconn.models.fairness.api import AuditTables, audit, match
    from fairconn.models.prediction.api import CrossPrediction, cross_predict
    from fairconn.models.prediction.estimator import ConnectomeRegressor
    from fairconn.models.prediction.region_api import predict_regions

__all__ = [
    "AuditTables",
    "ConnectomeRegressor",
    "CrossPrediction",
    "audit",
    "cross_predict",
    "match",
    "predict_regions",
]

# Each is imported on first use, so that the command does not wait for scikit-learn.
_MODULES = {
    "AuditTables": "fairconn.models.fairness.api",
    "audit": "fairconn.models.fairness.api",
    "match": "fairconn.models.fairness.api",
    "CrossPrediction": "fairconn.models.prediction.api",
    "cross_predict": "fairconn.models.prediction.api",
    "predict_regions": "fairconn.models.prediction.region_api",
    "ConnectomeRegressor": "fairconn.models.prediction.estimator",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})
