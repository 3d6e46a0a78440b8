"""The group level's nodes. Each takes and gives files that docs/embedding.md describes, and can run alone."""

from fairconn.interfaces.group.audit import MatchAndTest, Retrain, ScoreRetraining
from fairconn.interfaces.group.connectomes import AssessCohort, ReadConnectomes
from fairconn.interfaces.group.plan import PlanGroup, Publish
from fairconn.interfaces.group.predict import FitBlocks, PrepareStudy, ScorePredictions

__all__ = [
    "AssessCohort",
    "FitBlocks",
    "MatchAndTest",
    "PlanGroup",
    "PrepareStudy",
    "Publish",
    "ReadConnectomes",
    "Retrain",
    "ScorePredictions",
    "ScoreRetraining",
]
