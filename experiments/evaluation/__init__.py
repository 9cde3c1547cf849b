"""Scores agents: by matches, by exact NashConv, and over seeds."""

from experiments.evaluation.estimates import estimate
from experiments.evaluation.exact import NashConv
from experiments.evaluation.matches import play

__all__ = ["NashConv", "estimate", "play"]
