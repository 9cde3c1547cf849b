"""Repeated rock, paper, scissors, as in the RoShamBo competitions."""
