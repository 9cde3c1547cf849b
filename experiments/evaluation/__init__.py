"""Scores agents: by matches, by exact NashConv, and over seeds."""

from experiments.evaluation.estimates import estimate
from experiments.evaluation.exact import NashConv
from experiments.evaluation.matches import play
from experiments.evaluation.searching import Searching

__all__ = ["NashConv", "Searching", "estimate", "play"]
