"""Prediction, matching and fairness, on arrays and tables. No Nipype and no files are involved."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the command does not wait for scikit-learn.
_HOMES = {
    "ConnectomeRegressor": "prediction.estimator",
    "cross_predict": "prediction.api",
    "predict_regions": "prediction.api",
    "audit": "fairness.api",
    "match": "fairness.api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
