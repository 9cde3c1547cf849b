"""Leagues of neural agents: the shared learner as the oracle of any scheme."""
