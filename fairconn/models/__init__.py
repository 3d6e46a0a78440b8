"""Prediction, matching and fairness, on arrays and tables."""
