"""Reads users' payoff tables. No file can make code run. Internal."""
