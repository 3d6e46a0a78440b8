"""Predicting targets from edges, and testing the predictions."""
