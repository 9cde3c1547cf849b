"""Scores agents: by matches, by exact NashConv, and over seeds."""

from experiments.evaluation.estimates import estimate
from experiments.evaluation.exact import NashConv
from experiments.evaluation.matches import play
from experiments.evaluation.searching import Searching
from experiments.evaluation.strength import Strength

__all__ = ["NashConv", "Searching", "Strength", "estimate", "play"]
