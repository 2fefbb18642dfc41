"""Scores, their intervals and the report. Nothing here needs torch."""

from tod.metrics.comparison import Comparison, compare
from tod.metrics.evaluator import Evaluator
from tod.metrics.predictions import Prediction, Predictions, read_predictions, write_predictions
from tod.metrics.report import write_report
from tod.metrics.result import Result

__all__ = [
    "Comparison",
    "Evaluator",
    "Prediction",
    "Predictions",
    "Result",
    "compare",
    "read_predictions",
    "write_predictions",
    "write_report",
]
