"""Trainers, which are immutable values made of parts, and the one driver that runs them."""

from experiments.training.distil import Distil
from experiments.training.driver import run
from experiments.training.imitate import Imitate
from experiments.training.reinforce import Reinforce
from experiments.training.self_play import SelfPlay

__all__ = ["Distil", "Imitate", "Reinforce", "SelfPlay", "run"]
