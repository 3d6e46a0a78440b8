"""From preprocessed fMRI to connectivity-based prediction of behaviour, and a test of its fairness."""

__version__ = "0.2.0.dev0"
