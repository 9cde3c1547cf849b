"""Demonstrations and tables of results."""

from experiments.data.demonstrations.selection import Demonstrations, load_demonstrations

__all__ = ["Demonstrations", "load_demonstrations"]
